"""A provider on loopback that rotates refresh tokens and revokes a grant whose token is used twice."""

import asyncio
import secrets
import time
from collections import Counter
from contextlib import asynccontextmanager

from aiohttp import web
from yarl import URL

from tests.support import function, parameter

CLIENT_SECRET = "client-secret-5f0d2c9b"


def crm(url, **auth):
    """The API `crm`, with a read `me` and a write `note`."""
    keys = {"authorizeUrl": f"{url}/auth", "tokenUrl": f"{url}/token", "clientId": "app", "clientSecret": "{{secret}}"}
    return {
        "api": "crm",
        "baseUrl": url,
        "auth": {"type": "connection", **keys, **auth},
        "parameters": [parameter("secret", secret="CRM_SECRET")],
        "functions": [function("me", "/me"), function("note", "/me", method="POST")],
    }


class Provider:
    def __init__(self, lifetime):
        self.lifetime = lifetime
        self.issued = set()
        """Every token and code."""
        self.refreshes = Counter()
        self.reused = set()
        self.revoked = set()
        self.unused = set()
        """The users whose newest access token has not been sent yet."""
        self.before_answer = lambda _user, _request: asyncio.sleep(0)
        self.failures = []
        """Answers that the token endpoint gives first, without acting."""
        self._owners, self._refresh_tokens, self._expiries, self._newest = {}, {}, {}, {}

    def grant(self, user, lifetime=None):
        lifetime = self.lifetime if lifetime is None else lifetime
        access, refresh = self._issue(user), self._issue(user)
        self._refresh_tokens[user], self._expiries[access] = refresh, time.time() + lifetime
        self.revoked.discard(user)
        self.unused.add(user)
        self._newest[user] = access
        return {"access_token": access, "refresh_token": refresh, "expires_in": lifetime}

    def agree(self, url, user):
        """The URL that the user comes back to."""
        query = URL(url).query
        return str(URL(query["redirect_uri"]).with_query(code=self._issue(user), state=query["state"]))

    def end_access_tokens(self):
        self._expiries.clear()

    def _issue(self, user):
        self._owners[token := secrets.token_hex(20)] = user
        self.issued.add(token)
        return token

    async def token(self, request):
        form = await request.post()
        if self.failures:
            return self.failures.pop(0)(request)
        user = self._owners.get(form.get("refresh_token") or form.get("code"))
        if user and form["grant_type"] == "authorization_code":
            return web.json_response(self.grant(user))
        if user and form["refresh_token"] != self._refresh_tokens[user]:
            self.reused.add(user)
            self.revoked.add(user)
        if not user or user in self.revoked:
            return web.json_response({"error": "invalid_grant"}, status=400)
        self.refreshes[user] += 1
        answer = self.grant(user)
        await self.before_answer(user, request)
        return web.json_response(answer)

    async def me(self, request):
        token = request.headers["Authorization"].removeprefix("Bearer ")
        if token == self._newest.get(self._owners.get(token)):
            self.unused.discard(self._owners[token])
        if time.time() >= self._expiries.get(token, 0) or self._owners[token] in self.revoked:
            return web.json_response({"error": f"{token} is no longer valid"}, status=401)
        return web.json_response({"user": self._owners[token], "token": token})


@asynccontextmanager
async def open_provider(lifetime=3600):
    provider, app = Provider(lifetime), web.Application()
    app.add_routes([web.post("/token", provider.token), web.route("*", "/me", provider.me)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=2048).start()
    provider.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    try:
        yield provider
    finally:
        await runner.cleanup()
