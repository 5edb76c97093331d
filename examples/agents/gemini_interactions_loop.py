"""An agent loop on Gemini's Interactions API, which keeps the conversation on its server."""

from google import genai

from toolrelay import SyncClient

REQUEST = "Add Emma to the catalog at 12.50, and tell me what product 1 costs."


def main():
    with genai.Client() as model, SyncClient() as relay:
        options = {"model": "gemini-flash-latest", "tools": relay.tools("interactions")}
        interaction = model.interactions.create(input=REQUEST, **options)
        while results := relay.run(interaction):
            interaction = model.interactions.create(input=results, previous_interaction_id=interaction.id, **options)
    if interaction.status != "completed":
        raise SystemExit(f"The model gave no whole answer: {interaction.status}")
    print(interaction.output_text)


if __name__ == "__main__":
    main()
