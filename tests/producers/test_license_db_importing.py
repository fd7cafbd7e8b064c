import time

import pytest
from structlog.testing import capture_logs

from licensestream.producers.license_db import checkpoints, open_source
from licensestream.schema.errors import Refused
from licensestream.schema.topics import Topic
from tests.support.bucket import FakeBucket
from tests.support.loopback import serving
from tests.support.waiting import eventually


def position(mirror):
    return mirror.records(Topic.CURSORS)[-1]["position"]


def test_only_what_is_new_is_read_even_if_the_checkpoints_file_has_vanished(mirror):
    for name in ("9/10", "9/2", "10/0"):
        mirror.write(f"v1/npm/{name}.csv", f"{name},1,MIT\n")
    assert mirror.produce()["files"] == 3
    assert [record["position"] for record in mirror.records(Topic.CURSORS)] == [[9, 2], [9, 10], [10, 0]]
    assert mirror.produce()["files"] == 0
    (mirror.root / "v1/npm/10/0.csv").unlink()
    mirror.write("v1/npm/10/1.csv", "new,1,MIT\nbad line\n")
    assert mirror.produce() == {"files": 1, "rows": 1, "rejected": 1}
    assert len(mirror.rows()) == 4
    [reject] = mirror.records(Topic.REJECTS)
    assert reject["origin"].endswith("v1/npm/10/1.csv:2")


def test_a_file_in_mid_copy_is_finished_later_even_behind_the_checkpoint(mirror, monkeypatch):
    monkeypatch.setattr(checkpoints, "REMEMBERED_FILES", 1)
    mirror.write("v1/npm/1/0.csv", "a,1,MIT\n")
    mirror.write("v1/npm/1/1.csv", "b,1,MIT\nc,1,MIT")
    mirror.write("v1/npm/2/0.csv", "d,1,MIT\n")
    mirror.produce()
    assert mirror.rows() == ["a,1,MIT", "b,1,MIT", "d,1,MIT"]
    mirror.write("v1/npm/1/0.csv", "a,1,MIT\na,1,BUSL-1.1\n")
    mirror.write("v1/npm/1/1.csv", "b,1,MIT\nc,1,MIT-0\n")
    assert mirror.produce()["files"] == 2
    assert set(mirror.rows()) == {"a,1,BUSL-1.1", "a,1,MIT", "b,1,MIT", "c,1,MIT-0", "d,1,MIT"}
    assert (mirror.produce()["files"], position(mirror)) == (0, [2, 0])


def test_what_is_passed_over_is_reported(mirror):
    for name in ("v1/rubygems/1/0.csv", "v1/rubygem/1/0.csv", "v1/rubygem/1/0.txt", "v1/npm/1/0.csv", "v3/npm/x"):
        mirror.write(name, f"{name},1,MIT\n")
    with capture_logs() as logs:
        mirror.produce(license_db_purl_types="gem, pypi")
    assert mirror.rows() == ["v1/rubygem/1/0.csv,1,MIT"]
    for why in ("did you mean rubygem?", "needs a GitLab licence key", "not SEQUENCE/CHUNK.csv", "no folder for pypi"):
        assert sum(why in log["why"] for log in logs) == 1


def test_v3_is_refused(mirror, cli):
    mirror.write("v3/npm/deltas/1.tar.zst", "")
    with pytest.raises(Refused, match="needs a GitLab licence key"):
        mirror.produce()
    refused = cli("produce", "license-db", "--source", mirror.root, "--license-db-formats", "v3", check=False)
    assert (refused.returncode, "needs a GitLab licence key" in refused.stderr) == (2, True)


def test_a_kill_in_mid_file_loses_and_doubles_nothing_and_the_rate_is_capped(mirror, cli):
    rows = [f"p{number:04},1,MIT" for number in range(5000)]
    mirror.write("v1/npm/1/0.csv", "\n".join(rows) + "\n")
    began = time.monotonic()
    process = cli.start("produce", "license-db", "--source", mirror.root, "--license-db-rows-per-second", 100)
    eventually(lambda: len(mirror.rows()) >= 200)
    process.kill()
    process.wait()
    assert len(mirror.rows()) <= 100 * (time.monotonic() - began + 1)
    assert position(mirror) is None
    assert 0 < mirror.produce()["rows"] <= 4800
    assert (mirror.rows(), position(mirror)) == (rows, [1, 0])


@pytest.mark.parametrize(("checksum", "gzipped"), [("md5Hash", False), ("crc32c", True)])
def test_a_bucket_is_paged_verified_and_resumed(mirror, checksum, gzipped):
    names = [f"v1/npm/{1700000000 + number // 3}/{number % 3:08}.csv" for number in range(5)]
    for number, name in enumerate(names[:4]):
        mirror.write(name, f"p{number},1,MIT\n")
    mirror.write("LICENSE", "Terms")
    bucket = FakeBucket(mirror.root, checksum, gzipped)
    bucket.faults = [429, "cut", "flip"]
    with serving(bucket) as url:
        mirror.produce("gs://licences", license_db_endpoint=url)
        assert bucket.downloads == names[:1] * 3 + names[:4]
        mirror.write(names[4], "p4,1,MIT\n")
        mirror.produce("gs://licences", license_db_endpoint=url)
    assert bucket.downloads[7:] == names[4:]
    assert bucket.listings[-1]["startOffset"] == "v1/npm/1700000001/"
    assert mirror.rows() == [f"p{number},1,MIT" for number in range(5)]


def test_a_private_bucket_is_refused_at_once(tmp_path):
    with serving(FakeBucket(tmp_path)) as url:
        assert open_source(f"{url}/storage/v1/b/licences/o").folders("") == []
        with pytest.raises(Refused, match=r"401.*anyone may list"):
            open_source(f"{url}/private").folders("")
