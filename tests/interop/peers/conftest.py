import itertools
import os
import subprocess

import pytest
import s3_servers
import support

BUCKET = "data"
_numbers = itertools.count()


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    """The server's port and its folder."""
    folder = tmp_path_factory.mktemp("minio")
    with pytest.MonkeyPatch.context() as patch, s3_servers.minio(folder, [BUCKET]) as port:
        for name in list(os.environ):
            if name.startswith(("AWS_", "MINDRECORD_S3_")) or name.lower().endswith("_proxy"):
                patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
            patch.setenv(name, os.devnull)
        yield port, folder / "data"


class Bucket:
    """An empty prefix. `options` reach it through the proxy, and the methods by another client."""

    def __init__(self, port, folder, proxy):
        from pyarrow import fs

        self.proxy, self.options, self._folder = proxy, s3_servers.options(proxy.port), folder
        self._prefix = f"{BUCKET}/{next(_numbers)}"
        self._files = fs.S3FileSystem(
            access_key=s3_servers.KEY,
            secret_key=s3_servers.SECRET,
            endpoint_override=f"http://127.0.0.1:{port}",
            region="us-east-1",
        )
        self._selector = fs.FileSelector(self._prefix, allow_not_found=True, recursive=True)
        self._earlier_uploads = set(self._uploads())

    def url(self, name=""):
        return f"s3://{self._prefix}/{name}"

    def names(self):
        found = self._files.get_file_info(self._selector)
        return sorted(info.path[len(self._prefix) + 1 :] for info in found if info.is_file)

    def put(self, name, contents):
        with self._files.open_output_stream(f"{self._prefix}/{name}", compression=None) as stream:
            stream.write(contents)

    def get(self, name):
        with self._files.open_input_file(f"{self._prefix}/{name}") as file:
            return file.read()

    def delete(self, name):
        self._files.delete_file(f"{self._prefix}/{name}")

    def download(self, folder):
        folder.mkdir()
        for name in self.names():
            (folder / name).write_bytes(self.get(name))
        return folder

    def _uploads(self):
        return self._folder.glob(".minio.sys/multipart/*/*")

    def open_uploads(self):
        """The multipart uploads that were neither completed nor aborted."""
        return set(self._uploads()) - self._earlier_uploads


@pytest.fixture
def bucket(minio, monkeypatch):
    """The variables are set as well, so that nothing can look for credentials or a server elsewhere."""
    with s3_servers.Proxy(minio[0]) as proxy:
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", s3_servers.KEY)
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", s3_servers.SECRET)
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{proxy.port}")
        yield Bucket(*minio, proxy)


@pytest.fixture
def in_mindspore():
    """Runs a script in MindSpore's interpreter, and returns the last line that it prints."""

    def run(script, *arguments):
        command = [os.environ["MINDRECORD_TEST_MINDSPORE_PYTHON"], *support.command(script, *arguments)[1:]]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip().rsplit("\n", 1)[-1]

    return run
