"""What the columns of opinions are usually called. The plain names could mean nothing else."""

from lightbin.cli.tables.cells import headings

PLAIN_PLAYERS = headings("player", "peer", "user", "participant", "voter", "rater", "member")
PLAYERS = PLAIN_PLAYERS + headings(
    *("worker", "annotator", "labeler", "labeller", "coder", "reviewer", "judge", "critic"),
    *("respondent", "customer", "legislator", "moderator", "person"),
)
PLAIN_OBJECTS = headings("object", "item")
OBJECTS = PLAIN_OBJECTS + headings(
    *("task", "question", "image", "document", "doc", "example", "instance", "statement"),
    *("movie", "film", "book", "song", "paper", "submission", "product", "post", "file", "bill"),
)
PLAIN_VALUES = ("value", "opinion", "rating", "vote", "label", "score")
VALUES = (*PLAIN_VALUES, "answer", "response", "verdict", "grade", "stars", "like", "liked")
