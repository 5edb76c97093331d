"""An agent loop on the Gemini API's generateContent."""

from google import genai

from toolrelay import SyncClient

REQUEST = "Add Emma to the catalog at 12.50, and tell me what product 1 costs."


def main():
    contents = [REQUEST]
    with genai.Client() as model, SyncClient() as relay:
        config = {"tools": relay.tools("gemini")}
        while True:
            response = model.models.generate_content(model="gemini-flash-latest", contents=contents, config=config)
            results = relay.run(response)
            if not results:
                break
            contents += [response.candidates[0].content, *results]
    if (reason := response.candidates[0].finish_reason if response.candidates else "blocked") != "STOP":
        raise SystemExit(f"The model gave no whole answer: {reason}")
    print(response.text)


if __name__ == "__main__":
    main()
