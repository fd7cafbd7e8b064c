import base64
import json
import time
from email.utils import formatdate

import pytest
import standardwebhooks
from hypothesis import given
from hypothesis import strategies as st
from structlog.testing import capture_logs

from licensestream.schema.errors import Refused, Unavailable
from licensestream.watch.exchange import Later, retry_after
from licensestream.watch.messages import of_alert, of_change
from licensestream.watch.routes import read_routes
from licensestream.watch.settings import WatchSettings
from licensestream.watch.webhook import Webhook
from tests.app.watch.samples import change, failing

SECRET = f"whsec_{base64.b64encode(bytes(range(32))).decode()}"


@pytest.fixture
def pauses(monkeypatch):
    monkeypatch.setattr("licensestream.watch.webhook.time.sleep", (taken := []).append)
    return taken


def webhook(hook, **settings):
    return Webhook(hook.url, patient=False, settings=WatchSettings(**settings))


def test_every_try_is_signed_and_has_the_same_id(receiver, pauses):
    hook, alert = receiver(), failing(why="é")
    hook.answers = [503]
    webhook(hook, webhook_secret=SECRET).post(of_alert(alert))
    ids = [
        (standardwebhooks.Webhook(SECRET).verify(body, headers)["id"], headers["webhook-id"])
        for headers, body in hook.requests
    ]
    assert ids == [(of_alert(alert).id,) * 2] * 2
    with pytest.raises(standardwebhooks.WebhookVerificationError):
        standardwebhooks.Webhook(SECRET).verify(hook.requests[0][1] + b" ", hook.requests[0][0])


def test_an_id_tells_revisions_and_watches_apart():
    cases = [(1, "a"), (1, "a"), (2, "a"), (1, "b")]
    first, again, *others = [of_change(change(revision=number), ["1"], False, watch).id for number, watch in cases]
    assert first == again and len({first, *others}) == 3


def test_a_dripping_answer_meets_the_deadline_and_is_logged(receiver, pauses):
    hook = receiver()
    hook.usual = "drip"
    with capture_logs() as logs, pytest.raises(Unavailable, match=r"within 0\.4 seconds. The alert is kept") as fault:
        webhook(hook, webhook_seconds=0.2).post(of_alert(failing()))
    assert [line["cause"] for line in logs] == ["The webhook at 127.0.0.1 did not answer within 0.2 seconds."]
    assert "s3cret" not in f"{logs}{fault.value}"


def test_retry_after_is_heeded_as_seconds_and_as_a_date(receiver, pauses):
    hook = receiver()
    waits = ["7", formatdate(time.time() + 300, usegmt=True), "9" * 400, "soon"]
    hook.answers = [(429, {"Retry-After": wait}) for wait in waits]
    webhook(hook).post(of_alert(failing()))
    assert (pauses, len(hook.bodies)) == ([7, pytest.approx(300, abs=60), 600, 2], 1)


@given(st.text() | st.from_regex(r"Mon, \d{1,3} Jan \d{1,12} \d\d:\d\d:\d\d (GMT|[+-]\d{4,9})", fullmatch=True))
def test_any_retry_after_gives_a_bounded_wait(value):
    assert 0 <= Later("", retry_after(value)).seconds <= 600


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[owners.a]\nurl = http://s3cret", "line 2"),
        ("[owner.a]\nurl = 'http://s3cret'", "is wrong"),
        ("[owners]\na = 'http://s3cret'", "owners.a"),
        ("[owners.a]", "either url or url_env"),
        ("[owners.a]\nurl = 's3cret'", "Correct the route of a"),
        ("[owners.a]\nurl_env = 'http://s3cret'", "not set"),
        ("[owners.a]\nurl_env = 'HOOK'\nformat = 'fax'", "format"),
        ("[owners.a]\nurl_env = 'HOOK'\nsecret_env = 'HOOK'", "Base64"),
        ("[owners.a]\nurl_env = 'HOOK'\n[owners.A]\nurl_env = 'HOOK'", "two routes"),
    ],
)
def test_wrong_routes_are_refused_with_no_secret_shown(tmp_path, content, cause):
    (path := tmp_path / "routes.toml").write_text(content)
    with pytest.raises(Refused, match=cause) as refusal:
        read_routes(WatchSettings(webhook_routes=path), {"HOOK": "http://127.0.0.1:1/s3cret"}, patient=False)
    assert "s3cret" not in str(refusal.value).replace(str(path), "")


def test_a_test_message_goes_to_every_receiver_whatever_one_answers(bare_cli, receiver, tmp_path):
    broken, teams = receiver(), receiver()
    broken.usual = 404
    (tmp_path / "routes.toml").write_text("[owners.web]\nurl_env = 'HOOK'\nformat = 'teams'\nsecret_env = 'KEY'")
    flags = ["--webhook", broken.url, "--webhook-routes", tmp_path / "routes.toml"]
    done = bare_cli("watch", "--test", *flags, env={"HOOK": f"{teams.url}\n", "KEY": SECRET}, check=False)
    assert done.returncode == 2 and "HTTP 404" in done.stderr and "s3cret" not in done.stdout + done.stderr
    assert done.stdout == "127.0.0.1 accepted a test message (teams), for the route of web.\n"
    [(headers, body)] = teams.requests
    assert standardwebhooks.Webhook(SECRET).verify(body, headers)["type"] == "message"
    assert json.loads(broken.requests[0][1])["kind"] == "test"
