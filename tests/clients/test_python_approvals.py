"""The approval's ID in the Python package's errors, from a server that only refuses."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from google.protobuf import message_factory
from google.protobuf.message import Message
from google.rpc import code_pb2, error_details_pb2, status_pb2
from picnic_client import Client, RefusedError
from picnic_client._calls import _POOL

REFUSAL = {"code": code_pb2.FAILED_PRECONDITION, "message": "wait"}


def message(name: str) -> type[Message]:
    return message_factory.GetMessageClass(_POOL.FindMessageTypeByName(f"picnic.v1.{name}"))


def sign(request: bytes, context: grpc.ServicerContext) -> None:
    key, status = message("SignRequest").FromString(request).key, status_pb2.Status(**REFUSAL)
    metadata = {"approval_id": key} if key else {}
    status.details.add().Pack(
        error_details_pb2.ErrorInfo(reason="APPROVAL_REQUIRED", metadata=metadata)
    )
    context.set_trailing_metadata([("grpc-status-details-bin", status.SerializeToString())])
    context.abort(grpc.StatusCode.FAILED_PRECONDITION, status.message)


def sign_batch(request: bytes, _: grpc.ServicerContext) -> Iterator[bytes]:
    key = message("BatchSignRequest").FromString(request).requests[0].key
    error = REFUSAL | {"reason": "APPROVAL_REQUIRED", "approval_id": key}
    yield message("BatchSignResponse")(error=error).SerializeToString()


@pytest.fixture(scope="module")
def client() -> Iterator[Client]:
    """Its server gives the key's name as the approval's ID."""
    methods = {
        "Sign": grpc.unary_unary_rpc_method_handler(sign),
        "BatchSign": grpc.unary_stream_rpc_method_handler(sign_batch),
    }
    service = grpc.method_handlers_generic_handler("picnic.v1.SignerService", methods)
    with ThreadPoolExecutor(1) as threads:
        server = grpc.server(threads, [service])
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        with Client(f"http://127.0.0.1:{port}") as client:
            yield client
        server.stop(None).wait()


@pytest.mark.parametrize("approval_id", ["a1", None])
def test_an_error_has_the_approval_id(client: Client, approval_id: str | None) -> None:
    with pytest.raises(RefusedError) as caught:
        client.sign(approval_id or "", b"m")
    for error in (caught.value, *client.sign_batch([(approval_id or "", b"m")])):
        assert (error.reason, error.approval_id) == ("APPROVAL_REQUIRED", approval_id)
