"""Signs in with the official SDK's defaults, uses the server, and prints what it saw as JSON.

Usage: client.py URL KEY browser|provider auto|legacy
"""

import asyncio
import json
import sys

import httpx2
from mcp import Client
from mcp.client.auth import OAuthClientProvider
from mcp.client.oauth import BrowserAuth
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata

url, key, flow, mode = sys.argv[1:]
CONSENT = {"key": key, "decision": "approve"}


def browser_auth():
    visits = []

    async def visit(start):
        async with httpx2.AsyncClient(follow_redirects=True) as browser:
            page = await browser.get(start)
            await browser.post(page.url, data=CONSENT)

    async def open_url(start):
        visits.append(asyncio.create_task(visit(start)))

    return BrowserAuth("Python", open_url=open_url)


class Storage:
    tokens = client = None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client):
        self.client = client


def provider_auth():
    """The older of the SDK's two ways, which most programs use."""
    answer = {}

    async def redirect(page):
        async with httpx2.AsyncClient() as browser:
            response = await browser.post(page, data=CONSENT)
        answer.update(httpx2.URL(response.headers["location"]).params)

    async def callback():
        return AuthorizationCodeResult(**answer)

    metadata = OAuthClientMetadata(redirect_uris=["http://localhost:3030/callback"])
    return OAuthClientProvider(url, metadata, Storage(), redirect, callback)


async def main():
    auth = browser_auth() if flow == "browser" else provider_auth()
    async with Client(url, auth=auth, mode=mode) as client:
        seen = {
            "tools": await client.list_tools(),
            "prompts": await client.list_prompts(),
            "resources": await client.list_resources(),
            "templates": await client.list_resource_templates(),
            # The SDK checks each of these results against the tool's output schema.
            "whoami": await client.call_tool("bank_whoami"),
            "balances": await client.call_tool("bank_balances", {"accounts": ["a"]}),
            "invalid": await client.call_tool("bank_balances", {"accounts": 7}),
            "paid": await client.call_tool("bank_pay", {"to": "a", "cents": 5}),
            "pending": await client.call_tool("bank_pay", {"to": "a", "cents": 5000}),
        }
        call_id = seen["pending"].meta["toolpost/callId"]
        seen["followed"] = await client.call_tool("calls_get", {"callId": call_id})
    dump = {"mode": "json", "by_alias": True, "exclude_none": True}
    print(json.dumps({name: result.model_dump(**dump) for name, result in seen.items()}))


asyncio.run(main())
