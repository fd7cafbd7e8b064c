import errno
import os

import pytest

from licensestream.registries.unpacking import DAMAGE, cause_of, read_file


def test_a_file_that_links_to_itself_is_no_damaged_archive(tmp_path):
    (tmp_path / "LICENSE").symlink_to("LICENSE")
    with pytest.raises(DAMAGE) as raised:
        read_file(tmp_path, "LICENSE")
    assert cause_of(raised.value) == os.strerror(errno.ELOOP)
