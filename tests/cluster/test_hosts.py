"""Politeness, as plain data: what a host may ask for, and how it is given room."""

from common.messages.crawl import Outcome, Report
from master.crawl.hosts import Host, lease_size


def after(host, statuses):
    host.leases += 1
    reasons = {200: "indexed", 429: "server-error", 503: "server-error"}
    host.release([Outcome("", reasons[s], status=s) for s in statuses], host.delay(None, True), 0)
    return host


def test_what_a_host_asks_for_is_capped():
    host = Host()
    host.advise(Report(1, [], crawl_delay=1e9, retry_after=1e9), now=0)
    assert (host.delay(None, loopback=True), lease_size(60)) == (60, 1)
    assert [host.is_free(60, now) for now in (599, 600)] == [False, True]


def test_only_an_unthrottled_host_whose_robots_txt_is_known_is_shared():
    host = Host(leases=1)
    assert not host.is_free(0, now=0)
    host.advise(Report(1, []), now=0)
    assert host.is_free(host.delay(None, loopback=True), now=0)
    assert not host.is_free(host.delay(None, loopback=False), now=0)


def test_a_struggling_host_is_slowed_until_it_recovers():
    host = Host()
    delays = [after(host, [200, 429]).slowed for _ in range(4)]
    assert 0 < delays[0] < delays[1] < delays[2] < delays[3]
    assert [after(host, [200]).slowed for _ in range(4)][-1] == 0


def test_a_host_is_given_up_only_after_six_failed_leases_in_a_row():
    host = Host()
    for statuses in [[503]] * 5 + [[200]] + [[503]] * 5:
        assert not after(host, statuses).is_down
    assert after(host, [503]).is_down
