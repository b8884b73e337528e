"""Publishes one event with grpcio, as NVSentinel's Python monitors do, and prints the status.

monitor.py EVENT unix://PATH
monitor.py EVENT HOST:PORT CA_FILE TOKEN_FILE
"""

import sys
import uuid
from pathlib import Path

import grpc
from google.protobuf import json_format


def publish(event: str, target: str, files: list[str]) -> grpc.StatusCode:
    messages, services = grpc.protos_and_services("platform_connector.proto")
    batch = messages.HealthEvents(version=1)
    json_format.Parse(event, batch.events.add())
    if files:
        ca_file, token_file = map(Path, files)
        channel = grpc.secure_channel(target, grpc.ssl_channel_credentials(ca_file.read_bytes()))
        metadata = [
            ("authorization", f"Bearer {token_file.read_text()}"),
            ("idempotency-key", str(uuid.uuid4())),
        ]
    else:
        channel, metadata = grpc.insecure_channel(target), []
    with channel:
        try:
            stub = services.PlatformConnectorStub(channel)
            # The repeat is sent with its headers compressed against those of the first call.
            for _ in range(2):
                stub.HealthEventOccurredV1(batch, metadata=metadata, timeout=30)
        except grpc.RpcError as refusal:
            print(refusal.details(), file=sys.stderr)
            return refusal.code()
    return grpc.StatusCode.OK


if __name__ == "__main__":
    print(publish(sys.argv[1], sys.argv[2], sys.argv[3:]).name)
