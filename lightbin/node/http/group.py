"""Operations on the group: its health, its members, and this peer's view of them."""

import asyncio
from contextlib import suppress
from dataclasses import asdict

from lightbin.node.driver.seal_timeout import seal_timeout
from lightbin.node.http import messages as m
from lightbin.node.http.endpoints import Service, endpoint, receipt_for


@endpoint("GET", "/status")
async def status(service: Service, _: m.Request) -> m.Health:
    """How far the node is, whom it waits for, and what is wrong."""
    node = service.node
    members, progress = node.group.members(), node.status()
    return m.Health(
        name=node.name,
        role=node.role.value,
        address=node.address,
        group=node.group.id,
        scale=service.scale_ends,
        members=len(members),
        sealers=sum(member.role == "sealer" for member in members),
        tolerance=node.group.tolerance,
        objects=len(node.objects()),
        questions=len(list(service.questions)),
        opinions_set=service.opinions_set,
        asking=service.is_asking,
        **asdict(progress),
    )


@endpoint("GET", "/peers")
async def peers(service: Service, query: m.PeersQuery) -> m.Peers:
    """The members of this epoch and the next, in this peer's eyes."""
    node = service.node
    now = {member.name: member for member in node.group.members()}
    then = {member.name: member for member in node.group.next_members()}
    view, leanings, linked = node.reputation(query.graph), node.leanings(), node.status().linked
    return m.Peers(
        [
            m.PeerRow(
                name,
                now[name].role.value if name in now else None,
                then[name].role.value if name in then else None,
                name in linked,
                view.get(name, 0.0),
                leanings.get(name),
                member.key.hex(),
            )
            for name, member in (now | then).items()
        ]
    )


@endpoint("POST", "/peers/trust")
async def trust(service: Service, request: m.TrustChange) -> m.Receipt:
    """Add to this peer's public edge to another: above 0 for a good deed, below for a bad."""
    node = service.node
    await node.trust(request.peer, request.amount, graph=request.graph)
    with suppress(TimeoutError):
        await asyncio.wait_for(node.sync(), request.wait_s)
    return m.Receipt(sealed=not node.status().unsealed)


@endpoint("POST", "/peers/lean")
async def lean(service: Service, request: m.Lean) -> m.Reply:
    """Pin or mute a member, or with null undo that. It is private."""
    node = service.node
    await {"pinned": node.pin, "muted": node.mute, None: node.reset}[request.leaning](request.peer)
    return m.Reply()


@endpoint("GET", "/group/motions")
async def motions(service: Service, _: m.Request) -> m.Motions:
    """The motions that wait for sealers, and the invites that are open."""
    group = service.node.group
    return m.Motions(
        group.motions(),
        [m.InviteRow(each.id, each.role.value, each.uses) for each in group.invites()],
    )


@endpoint("GET", "/group/card")
async def card(service: Service, _: m.Request) -> m.Card:
    """An invite that admits nobody by itself, for a peer whose key the group knows."""
    return m.Card(service.node.group.calling_card())


@endpoint("POST", "/group/invite")
async def invite(service: Service, request: m.Invitation) -> m.Receipt:
    """Make an invite. It is a secret, and works once any motion that comes with it has passed."""
    node = service.node
    earlier = {motion.id for motion in node.group.motions()}
    with seal_timeout(request.wait_s) as limit:
        text = await node.group.invite(request.role, request.uses)
    waiting = (await motions.operation(service, m.Request())).motions
    own = (each for each in waiting if each.id not in earlier and node.name in each.backers)
    return m.Receipt(not limit.ran_out, next(own, None), text)


@endpoint("POST", "/group/revoke")
async def revoke(service: Service, request: m.Revocation) -> m.Receipt:
    """Move to close an invite."""
    return await receipt_for(service.node.group.revoke(request.invite), request)


@endpoint("POST", "/group/approve")
async def approve(service: Service, request: m.Approval) -> m.Receipt:
    """Back a motion, or withdraw this member's backing."""
    return await receipt_for(service.node.group.approve(request.motion, yes=request.yes), request)


@endpoint("POST", "/group/admit")
async def admit(service: Service, request: m.AdmitRequest) -> m.Receipt:
    """Move to admit a peer by its public key."""
    moving = service.node.group.admit(request.name, bytes.fromhex(request.key), request.role)
    return await receipt_for(moving, request)


@endpoint("POST", "/group/remove")
async def remove(service: Service, request: m.Removal) -> m.Receipt:
    """Move to remove a member."""
    return await receipt_for(service.node.group.remove(request.name), request)


@endpoint("POST", "/group/appoint")
async def appoint(service: Service, request: m.Appointment) -> m.Receipt:
    """Move to give a member another role."""
    return await receipt_for(service.node.group.appoint(request.name, request.role), request)


@endpoint("POST", "/group/replace-key")
async def replace_key(service: Service, request: m.KeyReplacement) -> m.Receipt:
    """Move to give a new key to a member that lost its own."""
    moving = service.node.group.replace_key(request.name, bytes.fromhex(request.key))
    return await receipt_for(moving, request)


@endpoint("POST", "/group/change-key")
async def change_key(service: Service, request: m.Change) -> m.Receipt:
    """Make a new key, which this peer takes up in the next epoch."""
    return await receipt_for(service.node.group.change_key(), request)


@endpoint("POST", "/group/leave")
async def leave(service: Service, request: m.Change) -> m.Receipt:
    """Leave the group when this epoch ends."""
    return await receipt_for(service.node.group.leave(), request)


@endpoint("POST", "/group/mend")
async def mend(service: Service, request: m.Change) -> m.Receipt:
    """After a fork, as the only sealer: go on from the other branch, and lose no change."""
    return await receipt_for(service.node.group.mend(), request)


@endpoint("GET", "/group/observers")
async def observers(service: Service, _: m.Request) -> m.Observers:
    """All who may read the board without being members."""
    return m.Observers(service.node.group.observers())


@endpoint("POST", "/group/keep-history")
async def keep_history(service: Service, request: m.HistoryLimit) -> m.Receipt:
    """Move to have every node keep reports and posts for at most so many epochs."""
    return await receipt_for(service.node.group.keep_history(request.epochs), request)
