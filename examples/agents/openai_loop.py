"""An agent loop on OpenAI's Responses API."""

import asyncio

from openai import AsyncOpenAI

from toolrelay import Client

REQUEST = "Add Emma to the catalog at 12.50, and tell me what product 1 costs."


async def main():
    items = [{"role": "user", "content": REQUEST}]
    async with AsyncOpenAI() as model, Client() as relay:
        tools = await relay.tools("responses", strict=True)
        while True:
            response = await model.responses.create(model="gpt-6.1-sol", input=items, tools=tools)
            results = await relay.run(response)
            if not results:
                break
            items += [*response.output, *results]
    if response.status != "completed":
        raise SystemExit(f"The model gave no whole answer: {response.status}")
    print(response.output_text)


if __name__ == "__main__":
    asyncio.run(main())
