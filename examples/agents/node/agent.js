// An agent loop with no toolrelay library: amqplib to the workers, and fetch to OpenAI's Responses API.

import { randomUUID } from "node:crypto";
import amqp from "amqplib";

const REQUEST = "Add Emma to the catalog at 12.50, and tell me what product 1 costs.";
const TIMEOUT_MS = 120_000;
const {
  TOOLRELAY_AMQP_URL = "amqp://localhost",
  TOOLRELAY_QUEUE = "tool_calls",
  OPENAI_BASE_URL = "https://api.openai.com/v1",
  OPENAI_API_KEY,
} = process.env;

const connection = await amqp.connect(TOOLRELAY_AMQP_URL);
const channel = await connection.createConfirmChannel();
await channel.checkQueue(TOOLRELAY_QUEUE); // A worker declares it.
const { queue: replyTo } = await channel.assertQueue("", { exclusive: true });
const waiting = new Map();
await channel.consume(replyTo, (reply) => waiting.get(reply.properties.correlationId)?.(reply), { noAck: true });

// Publishes once and never again: with no reply, nobody knows whether a write took effect.
function askWorkers(body, type) {
  const id = randomUUID();
  const headers = { deadline: Date.now() + TIMEOUT_MS };
  const properties = { type, replyTo, headers, correlationId: id, messageId: id, persistent: true };
  let timer;
  return new Promise((resolve, reject) => {
    waiting.set(id, (reply) => {
      const answer = JSON.parse(reply.content);
      // Anything but a list is a refusal of the whole message, such as a response that its provider marked as failed.
      if (Array.isArray(answer)) resolve(answer);
      else reject(new Error(answer.content));
    });
    timer = setTimeout(reject, TIMEOUT_MS + 1000, new Error("No reply came. The calls may have taken effect."));
    channel.sendToQueue(TOOLRELAY_QUEUE, Buffer.from(JSON.stringify(body)), properties, (error) => error && reject(error));
  }).finally(() => {
    clearTimeout(timer);
    waiting.delete(id);
  });
}

async function askModel(input, tools) {
  const response = await fetch(`${OPENAI_BASE_URL}/responses`, {
    method: "POST",
    headers: { Authorization: `Bearer ${OPENAI_API_KEY}`, "Content-Type": "application/json" },
    body: JSON.stringify({ model: "gpt-6.1-sol", input, tools }),
  });
  if (!response.ok) throw new Error(`The model answered ${response.status}: ${await response.text()}`);
  return response.json();
}

try {
  const tools = await askWorkers({ format: "responses", strict: true }, "list_tools");
  const items = [{ role: "user", content: REQUEST }];
  let response = await askModel(items, tools);
  while (response.output.some((item) => item.type === "function_call")) {
    items.push(...response.output, ...(await askWorkers(response)));
    response = await askModel(items, tools);
  }
  if (response.status !== "completed") throw new Error(`The model gave no whole answer: ${response.status}`);
  const parts = response.output.flatMap((item) => (item.type === "message" ? item.content : []));
  console.log(parts.map((part) => part.text ?? part.refusal).join(""));
} finally {
  await connection.close();
}
