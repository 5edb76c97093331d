"""An agent loop on Anthropic's Messages API, without asyncio."""

from anthropic import Anthropic

from toolrelay import SyncClient

REQUEST = "Add Emma to the catalog at 12.50, and tell me what product 1 costs."


def main():
    messages = [{"role": "user", "content": REQUEST}]
    with Anthropic() as model, SyncClient() as relay:
        tools = relay.tools("anthropic", strict=True)
        while True:
            message = model.messages.create(model="claude-opus-5-6", max_tokens=4096, messages=messages, tools=tools)
            results = relay.run(message)
            if not results:
                break
            messages += [{"role": "assistant", "content": message.content}, *results]
    if message.stop_reason != "end_turn":
        raise SystemExit(f"The model gave no whole answer: {message.stop_reason}")
    print("".join(block.text for block in message.content if block.type == "text"))


if __name__ == "__main__":
    main()
