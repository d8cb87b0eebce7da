"""`shoal mcp`, through the official client."""

import asyncio

import pytest
from mcp import Client, StdioServerParameters

from tests.support.cluster import SHOAL
from tests.web.manual import READ_KEY


@pytest.mark.usefixtures("sign_in_required")
def test_an_assistant_searches_and_reads_a_page(cluster):
    env = {"SHOAL_URL": cluster.url, "SHOAL_TOKEN": READ_KEY}
    server = StdioServerParameters(command=SHOAL[0], args=[*SHOAL[1:], "mcp"], env=env)

    async def session():
        async with Client(server) as client:

            async def call(tool, **arguments):
                return (await client.call_tool(tool, arguments)).structured_content

            tools = (await client.list_tools()).tools
            assert {tool.name for tool in tools} == {"search", "read_page"}
            hit = (await call("search", query="volume quota"))["hits"][0]
            whole = await call("read_page", page=hit["id"], length=100_000)
            assert (whole["title"], whole["next_start"]) == ("Storage guide", None)
            part = await call("read_page", page=hit["section"]["url"], length=11)
            assert part["text"] == "Disk quotas"
            rest = await call("read_page", page=hit["url"], start=part["next_start"])
            assert whole["text"].endswith(part["text"] + rest["text"])
            wrong = await client.call_tool("read_page", {"page": "../queries"})
            assert wrong.is_error
            assert "id or URL" in wrong.content[0].text

    asyncio.run(session())
