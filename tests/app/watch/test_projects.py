import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs, urlsplit

import pytest
from structlog.testing import capture_logs

from licensestream.portfolio.records import AlertsPage, Placed
from licensestream.queries.answers.settings import ClientSettings
from licensestream.schema.errors import Refused
from licensestream.watch.places import FilePlaces
from licensestream.watch.projects import ProjectsWatcher, couriers
from licensestream.watch.remote import Server
from licensestream.watch.webhook import Webhook
from tests.app.watch.samples import failing, relicensing
from tests.support.loopback import serving
from tests.support.waiting import eventually

OWNERS = {"shop": "Payments", "site": "web", "tool": None}


class Index:
    """Serves `alerts` two at a time, after any `faults`."""

    def __init__(self):
        self.alerts, self.faults = [], []

    def __call__(self, path, _body):
        if self.faults:
            return self.faults.pop(), b"<html>", {}
        after = int(parse_qs(urlsplit(path).query)["after"][0])
        page = [Placed(position=at, alert=one) for at, one in enumerate(self.alerts) if at > after][:2]
        return 200, AlertsPage(alerts=page).model_dump_json().encode(), {}


@pytest.fixture
def index():
    with serving(served := Index()) as served.url:
        yield served


@pytest.fixture
def watcher(index, tmp_path):
    def new(default=None, patient=False, **routes):
        hooks = {owner: Webhook(hook.url, patient=patient) for owner, hook in routes.items()}
        team = couriers(FilePlaces(tmp_path / "state"), default and Webhook(default.url, patient=patient), hooks, None)
        return ProjectsWatcher(Server(ClientSettings(server=index.url)), team, 0.02)

    return new


def names(hook):
    return [body["projects"] for body in hook.take()]


def test_a_backlog_posts_where_each_matter_ended_up_and_only_once(index, watcher, receiver):
    hook = receiver()

    def after(*alerts):
        index.alerts += alerts
        watcher(hook).run(once=True)
        return [" ".join(body["text"].split()[:3]) for body in hook.take()]

    index.faults = [503, 200]
    gone = [relicensing(OWNERS, name="Gone"), relicensing(OWNERS, name="Gone", revision=2, kind="withdrawal")]
    steps = [relicensing(OWNERS), failing(), relicensing(OWNERS, before="1.2.0", revision=2)]
    assert after(*gone, *steps) == ["shop now fails", "Acme.Grid 2.0.0 is"]
    assert after() == []
    assert after(relicensing(OWNERS, before="1.3.0", revision=3)) == ["Update: Acme.Grid 2.0.0"]
    assert after(relicensing(OWNERS, revision=4, kind="withdrawal")) == ["Withdrawn: Acme.Grid 2.0.0"]
    whole, index.alerts = index.alerts, []
    assert [after(one) for one in whole] == [[]] * len(whole)  # As in a rebuild.
    index.alerts = []
    assert after(failing("anew")) == ["anew now fails"]  # As when the index was replaced.


def test_an_owner_gets_its_own_projects_and_the_default_webhook_all(index, watcher, receiver):
    everyone, payments, web = receiver(), receiver(), receiver()
    index.alerts = [relicensing(OWNERS), failing("site", "web")]
    with capture_logs() as logs:
        watcher(payments=payments, web=web).run(once=True)
    assert [line["projects"] for line in logs if "no receiver" in line["event"]] == [["tool"]]
    assert "site" not in json.dumps(payments.bodies) and payments.bodies[0]["id"] != web.bodies[0]["id"]
    assert (names(payments), names(web)) == ([["shop"]], [["site"], ["site"]])
    watcher(everyone, payments=payments, web=web).run(once=True)
    assert (names(everyone), names(payments), names(web)) == ([list(OWNERS), ["site"]], [], [])


def test_a_receiver_that_hangs_or_refuses_holds_up_no_other_and_loses_nothing(index, watcher, receiver):
    everyone, payments, web = receiver(), receiver(), receiver()
    payments.answers, web.usual = ["drip"], 410
    index.alerts = [relicensing(OWNERS)]
    running = watcher(everyone, patient=True, payments=payments, web=web)
    with ThreadPoolExecutor(1) as thread:
        work = thread.submit(running.run, once=False)
        try:
            eventually(lambda: everyone.bodies and payments.requests and web.requests)
            index.faults = [502]
            index.alerts += [failing("shop", "payments"), failing("site", "web")]
            eventually(lambda: len(everyone.bodies) == 3)
            assert payments.bodies == web.bodies == []
            payments.over.set()
            eventually(lambda: len(payments.bodies) == 2)
        finally:
            running.stopping.set()
        work.result()
    with pytest.raises(Refused, match=r"HTTP 410.*The alert is kept"):
        watcher(web=web).run(once=True)
    web.usual = 200
    watcher(web=web).run(once=True)
    assert names(web) == [["site"], ["site"]]


def test_a_lone_receiver_that_refuses_stops_the_watch(index, watcher, receiver):
    (hook := receiver()).usual, index.alerts = 404, [failing()]
    with pytest.raises(Refused, match="HTTP 404"):
        watcher(hook, patient=True).run(once=False)


def test_a_file_that_is_no_state_is_refused_and_left_alone(watcher, receiver, tmp_path):
    (tmp_path / "state").write_text("my notes")
    with pytest.raises(Refused, match="--watch-state"):
        watcher(receiver())
    assert (tmp_path / "state").read_text() == "my notes"
