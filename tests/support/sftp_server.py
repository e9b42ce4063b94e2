"""An SFTP server on loopback: sftp_server.py PORT PASSWORD."""

import asyncio
import sys

import asyncssh


class Login(asyncssh.SSHServer):
    def password_auth_supported(self):
        return True

    def validate_password(self, username, password):
        return password == sys.argv[2]


async def serve():
    key = asyncssh.generate_private_key("ssh-ed25519")
    await asyncssh.listen(
        "127.0.0.1", int(sys.argv[1]), server_factory=Login, server_host_keys=[key], sftp_factory=True
    )
    await asyncio.Event().wait()


asyncio.run(serve())
