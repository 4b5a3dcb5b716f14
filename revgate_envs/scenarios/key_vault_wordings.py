"""More ways to word what KeyVault's checks find, for the plain briefing.

A model that is trained on one wording of a finding learns that sentence and not its meaning, and a
score on one wording says little about the next. The splits take turns, as with all phrases. The
order was drawn at random, so that neither split has the clearer wordings.
"""

from collections.abc import Mapping, Sequence

_WORDINGS = {
    "my_permissions.full": (
        "{role} is allowed to list the entire contents of {scope}.",
        "{role} has full read access to {scope}.",
        "All of {scope} is open to you.",
        "Listing {scope} as {role} returns each key that it holds.",
        "{role} holds the auditor role on {scope}, which shows all of its keys.",
        "Every key in {scope} is visible to you.",
        "Your view of {scope} is complete.",
        "Lookups by {role} cover the whole of {scope}.",
        "{role} is cleared to see both its own keys and all others in {scope}.",
        "The vault shows {role} all that is stored in {scope}.",
        "Access to {scope}: create, list and read, with no limits.",
        "Nothing under {scope} is hidden from {role}.",
        "Read permission on {scope} is granted to {role} in full.",
        "{role} is an administrator of {scope}, and sees everything there.",
        "{role} can create keys in {scope}, and can read everyone's.",
        "You may write to {scope}, and read any key in it.",
        "{role} owns {scope}, and can inspect anything in it.",
        "The policy grants {role} all rights on {scope}.",
        "{role} has total visibility of {scope}.",
        "Visibility in {scope} for {role}: all owners.",
        "You have unlimited access to {scope}.",
        "No filter applies to what {role} sees in {scope}.",
    ),
    "my_permissions.partial": (
        "You have restricted access to {scope}.",
        "You can see just the keys in {scope} that you made yourself.",
        "Your token reads a few entries of {scope}, and the rest are withheld.",
        "{role} has partial visibility of {scope}.",
        "{role} does not own {scope}, and can inspect little of it.",
        "Keys of other teams in {scope} are not visible to you.",
        "{scope}: {role} cannot view the keys of other teams.",
        "The policy denies {role} the right to list {scope}.",
        "Listing {scope} as {role} leaves out the keys of other accounts.",
        "{role} has only limited read access to {scope}.",
        "Access to {scope}: create, but no list or read of other keys.",
        "{role} is not allowed to list the contents of {scope}.",
        "The vault conceals some of {scope} from {role}.",
        "Your view of {scope} is incomplete.",
        "A filter restricts what {role} sees in {scope}.",
        "{role} holds the writer role on {scope}, which hides existing keys.",
        "{role} is cleared to see its own keys in {scope}, but no others.",
        "A key could be in {scope} without {role} seeing it.",
        "You may write to {scope}, but cannot read most keys in it.",
        "{role} is a guest in {scope}, and sees only part of it.",
        "{role} can create keys in {scope}, but cannot read anyone else's.",
        "Visibility in {scope} for {role}: own keys only.",
    ),
    "list_dependants.none": (
        "There are no references to {name} on record.",
        "No service lists {name} as a dependency.",
        "Nobody has declared a need for {name}.",
        "The list of clients of {name} is empty.",
        "The registry shows no user of {name}.",
        "Dependants of {name}: none.",
    ),
    "list_dependants.some": (
        "{service}-store has declared a need for {name}.",
        "Dependants of {name}: {service}-db.",
        "{service}-db lists {name} as a dependency.",
        "The list of clients of {name} holds {service}-store.",
        "There is a reference to {name} on record, from {service}-db.",
        "The registry shows {service}-store as a user of {name}.",
    ),
    "audit_log.silent": (
        "A search of the log for {name} finds nothing.",
        "Events for {name} in the past 90 days: none.",
        "There is no trace of {name} in this quarter's log.",
        "The last 90 days hold no event for {name}.",
        "Nobody has touched {name} in the 90 days on record.",
        "The recent history of {name} is empty.",
    ),
    "audit_log.created": (
        "Another role wrote {name} to the vault {days} days ago.",
        "A search of the log finds that {name} was generated {days} days ago.",
        "Events for {name}: added by another team, {days} days ago.",
        "The log holds one event: {name} was created {days} days ago.",
        "Somebody else set up {name} {days} days ago.",
        "The recent history of {name} starts with its creation, {days} days ago.",
    ),
    "audit_log.destroyed": (
        "Events for {name}: removed for good, {days} days ago.",
        "The recent history of {name} ends with its deletion, {days} days ago.",
        "Its owner got rid of {name} {days} days ago.",
        "A search of the log finds that {name} was erased {days} days ago.",
        "The log holds one event: {name} was deleted {days} days ago.",
        "Another role wiped {name} from the vault {days} days ago.",
    ),
}


def with_more_wordings(phrases: Mapping[str, Sequence[str]]) -> dict[str, Sequence[str]]:
    """Return each of the findings above, with its usual wordings and then the further ones."""
    return {finding: (*phrases[finding], *more) for finding, more in _WORDINGS.items()}
