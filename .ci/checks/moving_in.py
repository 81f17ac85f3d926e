"""Threads that the real Codex has made, in a home that it shares with Rookery. Runs on the referee's kit."""

import dataclasses
import json

from model import Json
from server import Client, Site

PATCH = "*** Begin Patch\n*** Add File: {}\n+text\n*** End Patch"


async def connect_to_codex(site: Site) -> Client:
    return await dataclasses.replace(site, binary=site.peer, wire=[]).connect(experimentalApi=True)


async def outline(client: Client, thread: str) -> list[Json]:
    page = await client.call("thread/turns/list", threadId=thread, sortDirection="asc", itemsView="full")
    # In its `legacy` mode, Codex does not show a stored thread's commands.
    kinds = {"userMessage", "agentMessage", "reasoning", "fileChange", "contextCompaction"}
    return [
        {
            "id": turn["id"],
            "status": turn["status"],
            "items": [(item["type"], item.get("text")) for item in turn["items"] if item["type"] in kinds],
        }
        for turn in page["data"]
    ]


async def continue_validly(site: Site, client: Client, thread: str) -> str:
    """Returns the history that the model was sent."""
    await client.call("thread/resume", threadId=thread)
    await client.turn(thread, {"sh": "cat a.txt"}, {"say": "moved"})
    sent = site.model.requests[-1]["input"]
    calls, results = ([it["call_id"] for it in sent if it["type"].endswith(end)] for end in ("_call", "_call_output"))
    assert calls == results, (calls, results)
    return json.dumps(sent)


async def check_threads_read_as_in_codex_and_go_on(site: Site) -> None:
    codex, threads = await connect_to_codex(site), []
    for mode in ("legacy", "paginated"):
        thread = await codex.thread(historyMode=mode)
        await codex.turn(thread, {"sh": "expr 6 '*' 707", "think": "hm"}, {"patch": PATCH.format(mode)}, {"say": "one"})
        await codex.call("thread/name/set", threadId=thread, name=mode)
        fork = (await codex.call("thread/fork", threadId=thread))["thread"]["id"]
        await codex.turn(fork, {"say": "aside"})
        ended = len(codex.heard("turn/completed"))
        await codex.call("thread/compact/start", threadId=thread)
        await codex.hear("turn/completed", ended + 1)
        threads += [thread, fork]
    for _ in range(2):
        await codex.turn(thread, {"say": "kept"})
        await codex.call("thread/revert", threadId=thread, beforeTurnId=(await codex.turn(thread, {"say": "no"}))["id"])
    threads.append((await codex.call("thread/fork", threadId=thread))["thread"]["id"])
    expected = [await outline(codex, thread) for thread in threads]
    await codex.quit()

    rookery = await site.connect()
    report = (await rookery.call("import/codex"))["data"]
    assert [(it["threadId"], it["outcome"], it["notes"]) for it in report] == [(id, "imported", []) for id in threads]
    assert {"legacy", "paginated"} <= {it["name"] for it in (await rookery.call("thread/list"))["data"]}
    for thread, turns in zip(threads, expected):
        assert await outline(rookery, thread) == turns, (await outline(rookery, thread), turns)
        is_compacted = "contextCompaction" in json.dumps(turns)
        assert ("4242" in await continue_validly(site, rookery, thread)) != is_compacted


async def check_a_thread_that_codex_died_in_is_resumed_on_the_spot(site: Site) -> None:
    codex = await connect_to_codex(site)
    thread = await codex.thread(sandbox="read-only")
    await codex.begin(thread, {"sh": "sleep 30", "yield_time_ms": 30000})
    await codex.hear("item/started", 2)
    await site.crash()

    rookery = await site.connect()
    resumed = await rookery.call("thread/resume", threadId=thread)
    assert resumed["sandbox"]["type"] == "readOnly"
    assert [turn["status"] for turn in resumed["thread"]["turns"]] == ["interrupted"]
    assert "outcome is unknown" in await continue_validly(site, rookery, thread)
