"""The macros that tell an unmodified sketch where the rig's server is."""


def aim_macros(host: str, port: int) -> dict[str, str]:
    return {
        "TAGRIG_HOST": f'"{host}"',
        "TAGRIG_IP": host.replace(".", ", "),
        "TAGRIG_PORT": str(port),
    }


# On the virtual board any address leads to the server. This one is `tagrig serve`'s.
VIRTUAL_AIM = aim_macros("127.0.0.1", 8000)
