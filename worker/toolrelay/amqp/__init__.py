"""RabbitMQ: connections, queues, consuming and publishing.

Only this package imports `protocol`, aiormq and pamqp, or uses a connection's `pika`, `channel` and `protocol`.
"""
