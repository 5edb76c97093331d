"""RabbitMQ: connections, queues, consuming and publishing."""
