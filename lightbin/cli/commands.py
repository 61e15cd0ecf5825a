"""Every command, by task. Its module is imported only when it runs."""

from typing import Annotated, Any, Literal

from cyclopts import App, Group

from lightbin.cli.parameters import DEFAULTS, option

# The words to type, the function in this package, and what `--help` says. A family has no function.
TASKS: dict[str, list[tuple[str, str | None, str]]] = {
    "Set up a peer": [
        ("init", "peer.home:init", "make a home, with a new key"),
        ("config", "peer.home:config", "show or change a home's settings"),
        ("backup", "peer.home:backup", "save the key and all that is private"),
        ("restore", "peer.home:restore", "make a home from a backup"),
        ("completion", "commands:completion", "print a script that completes commands in a shell"),
    ],
    "Take part in a group": [
        ("group", None, "found or join a group, and change who is in it"),
        ("group create", "peer.group:create", "found a group"),
        ("group join", "peer.group:join", "come into a group"),
        ("group invite", "peer.group:invite", "print an invite, which is a secret"),
        ("group card", "peer.group:card", "print an invite for keys that the group knows"),
        ("group members", "peer.group:members", "list the members"),
        ("group observers", "peer.group:observers", "list who else may read the board"),
        ("group motions", "peer.group:motions", "list the motions that wait for sealers"),
        ("group invites", "peer.group:invites", "list the invites that are open"),
        ("group approve", "peer.group:approve", "back a motion"),
        ("group admit", "peer.group:admit", "move to admit a peer by its public key"),
        ("group remove", "peer.group:remove", "move to remove a member"),
        ("group appoint", "peer.group:appoint", "move to give a member another role"),
        ("group revoke", "peer.group:revoke", "move to close an invite"),
        ("group keep-history", "peer.group:keep_history", "move to delete what is older"),
        ("group leave", "peer.group:leave", "leave the group"),
        ("group change-key", "peer.group:change_key", "take up a new key"),
        ("group replace-key", "peer.group:replace_key", "move to replace a member's lost key"),
        ("group mend", "peer.group:mend", "after a fork, as the only sealer: join the branches"),
        ("group recover", "peer.group:recover", "go on after a quorum is lost"),
        ("node", None, "run this peer"),
        ("node run", "peer.daemon:run", "gossip, seal and score until stopped"),
        ("status", "peer.status:status", "show this peer's health"),
        ("page", "peer.status:page", "print a private link to the daemon's page"),
    ],
    "Score objects": [
        ("objects", None, "add, retire and list the group's objects"),
        ("objects add", "peer.objects:add", "add objects, for the group to score"),
        ("objects retire", "peer.objects:retire", "take objects out"),
        ("objects list", "peer.objects:list_objects", "list the objects, oldest first"),
        ("questions", "peer.opinions:questions", "list the probes that wait for you"),
        ("answer", "peer.opinions:answer", "answer one waiting probe, or else each in turn"),
        ("opinions", None, "record opinions that you hold, at no probe's cost"),
        ("opinions set", "peer.opinions:set_one", "record or change one"),
        ("opinions load", "peer.opinions:load", "record a row of a table"),
        ("scores", "peer.scores:scores", "show your predictions"),
        ("consensus", "peer.scores:consensus", "show the group's result"),
        ("explain", "peer.scores:explain", "show a score's reasons"),
    ],
    "Decide whom to believe": [
        ("trust", "peer.scores:trust", "report something good or bad that a member did"),
        ("pin", "peer.scores:pin", "believe a member's reports, whatever they are"),
        ("mute", "peer.scores:mute", "ignore a member's reports"),
        ("reset", "peer.scores:reset", "undo pin or mute"),
    ],
    "Inspect a board": [
        ("board", "peer.board:board", "list or export the posts of a run or a node"),
        ("verify", "peer.board:verify", "re-check a board from its bytes alone"),
    ],
    "Analyse a trust graph": [
        ("reputation", "reputation:reputation", "score a trust graph in one peer's eyes"),
        ("audit", "reputation:audit", "search for an attacker's best manipulation"),
        ("recommend", "reputation:recommend", "rank objects by trusted peers' votes"),
    ],
    "Test and measure": [
        ("demo", "testnet.runs:demo", "watch 16 real peers outwit 2 hijackers"),
        ("testnet", None, "run one process a peer, here or on a cluster"),
        ("testnet run", "testnet.runs:run", "start the peers, watch them and check the result"),
        ("sim", "testnet.runs:sim", "run the same protocol in one process, on an ideal board"),
        ("sweep", "testnet.runs:sweep", "run a grid of scenarios and seeds"),
        ("adversaries", "testnet.runs:adversaries", "list the built-in adversaries"),
        ("fuzz", "testnet.fuzz:fuzz", "search fault schedules in the network simulator"),
        ("experiment", None, "measure a part of the protocol"),
        ("experiment election", "testnet.experiments:election", "the chance of an honest leader"),
        ("experiment scoring", "testnet.experiments:scoring", "errors, with and without liars"),
        ("experiment file-sharing", "testnet.experiments:file_sharing", "downloads, by alpha"),
    ],
}


def build_app() -> App:
    app = App(
        name="lightbin",
        help="Collaborative scoring among peers who may lie.",
        version=_version,
        default_parameter=DEFAULTS,
        help_format="plaintext",
        print_error=False,
        exit_on_error=False,
    )
    app["--help"].group = app["--version"].group = Group("Options", sort_key=len(TASKS))
    for rank, (task, commands) in enumerate(TASKS.items()):
        section = Group(task, sort_key=rank)
        for place, (words, function, summary) in enumerate(commands):
            family, _, name = words.rpartition(" ")
            parent, group = (app[family], None) if family else (app, section)
            settings: dict[str, Any] = {"help": summary, "sort_key": place, "group": group}
            if function:
                parent.command(f"lightbin.cli.{function}", name, version_flags=(), **settings)
            else:
                parent.command(App(name, version_flags=(), **settings))
    return app


def completion(shell: Annotated[Literal["bash", "zsh", "fish"], option("your shell")], /) -> None:
    print(build_app().generate_completion(shell=shell))


def _version() -> str:
    from importlib.metadata import version

    return f"lightbin {version('lightbin')}"
