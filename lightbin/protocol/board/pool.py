"""Posts and notes that are valid but not yet sealed, and proofs of forks."""

from collections import defaultdict
from collections.abc import Iterator, Set

from lightbin.protocol.board.ledger import Ledger
from lightbin.protocol.board.notes import Note, is_next
from lightbin.protocol.board.posts import Post
from lightbin.protocol.group import Group
from lightbin.protocol.limits import MAX_ROUNDS_AHEAD, MAX_UNSEALED_POSTS_PER_AUTHOR


class Pool:
    """For each author, the first unbroken continuation of its sealed feed that arrived."""

    def __init__(self, group: Group, ledger: Ledger) -> None:
        self._group = group
        self._ledger = ledger
        self.feeds: dict[int, list[Post]] = {}
        self.forks: dict[int, tuple[Post, Post]] = {}
        self.posts: dict[bytes, Post] = {}
        self.notes: dict[int, Note] = {}
        """By author, oldest first."""
        self.held_since: dict[bytes, float] = {}
        self.authors_of_round: defaultdict[int, set[int]] = defaultdict(set)
        self.revoked: Set[int] = frozenset()
        """Members whose keys have been replaced. Their posts are no longer taken."""

    def revoke(self, authors: Set[int]) -> None:
        if authors != self.revoked:
            self.revoked = authors
            self.drop_sealed()

    def head(self, author: int) -> Post | None:
        feed = self.feeds.get(author)
        return feed[-1] if feed else self._ledger.tip.heads[author]

    def next_round_of(self, author: int) -> int:
        head = self.head(author)
        return head.entry.round + 1 if head else 0

    def has_stale_posts(self, author: int) -> bool:
        """Whether a whole round has passed over a post of the author's that was already late."""
        feed = self.feeds.get(author)
        return bool(feed and feed[0].entry.round < len(self._ledger.rounds) - 1)

    def has_room(self, author: int, round_number: int) -> bool:
        ledger = self._ledger
        return (
            author not in ledger.tip.exposed
            and author not in self.revoked
            and round_number <= len(ledger.rounds) + MAX_ROUNDS_AHEAD
            and len(self.feeds.get(author, ())) < MAX_UNSEALED_POSTS_PER_AUTHOR
        )

    def objection(self, post: Post) -> str | None:
        """Why the post cannot be held, unless it can."""
        entry, head = post.entry, self.head(post.entry.author)
        # An early post must not take the place of one for the open round, which others may hold.
        is_early = entry.round > len(self._ledger.rounds)
        if is_early and not (entry.sequence and head and head.entry.round == entry.round - 1):
            return "too early"
        if entry.author in self._ledger.tip.exposed:
            return "its author is excluded"
        if entry.author in self.revoked:
            return "its author's key was replaced"
        if not self.has_room(entry.author, entry.round):
            return "over the quota"
        if not post.follows(head) or post.position in self._ledger.post_at:
            return "out of turn in its feed"
        return None

    def accepts_note(self, note: Note) -> bool:
        tip = self._ledger.tip
        return note.author not in self.notes and is_next(self._group, note, tip.usages, tip.exposed)

    def add(self, post: Post, now: float) -> None:
        self.feeds.setdefault(post.entry.author, []).append(post)
        self.posts[post.hash] = post
        self.held_since[post.hash] = now
        self.authors_of_round[post.entry.round].add(post.entry.author)

    def rival_of(self, post: Post) -> Post | None:
        """Another post at the same position, unless this author's fork is already known."""
        author, position = post.entry.author, post.position
        if author in self.forks or author in self._ledger.tip.exposed:
            return None
        rival = self._ledger.post_at.get(position)
        if not rival and author in self.feeds:
            rival = next((held for held in self.feeds[author] if held.position == position), None)
        return rival if rival and rival.hash != post.hash else None

    def add_fork(self, first: Post, second: Post) -> None:
        self.forks[first.entry.author] = (first, second)
        self.posts.update({first.hash: first, second.hash: second})

    def continuation(self, author: int, head: Post | None) -> Iterator[Post]:
        """The held posts that can follow `head`, in order."""
        for post in self.feeds.get(author, ()):
            if post.follows(head):
                yield (head := post)

    def drop_sealed(self) -> None:
        """Catch up with the ledger. Posts on a branch that lost go too."""
        tip, held_since = self._ledger.tip, self.held_since
        posts = [
            post
            for author in self.feeds.keys() - tip.exposed - self.revoked
            for post in self.continuation(author, tip.heads[author])
        ]
        forks = [pair for author, pair in self.forks.items() if author not in tip.exposed]
        self.feeds, self.forks, self.posts, self.held_since = {}, {}, {}, {}
        self.authors_of_round.clear()
        notes, self.notes = self.notes, {}
        self.notes = {author: note for author, note in notes.items() if self.accepts_note(note)}
        for post in posts:
            self.add(post, held_since[post.hash])
        for pair in forks:
            self.add_fork(*pair)
