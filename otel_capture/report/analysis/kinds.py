"""The kinds of finding besides a cache miss: what each means, and its cure."""

from ..linking.changes import Explanation

UNUSED_TOOLS, REPEATED_TEXT, LARGE_RESULT = "unused_tools", "repeated_text", "large_result"
UNREAD_WRITES, LIFETIME_TOO_LONG, REPEATED_REQUEST = "unread_writes", "lifetime_too_long", "repeated_request"

KINDS = {
    UNUSED_TOOLS: Explanation(
        "Every call paid for the definitions of tools that the model never used",
        "Remove those that the task does not need, or load them on demand with defer_loading.",
    ),
    REPEATED_TEXT: Explanation(
        "The same lines appear more than once in a request",
        "Send a reminder or a file once. After that, refer to it in a few words.",
    ),
    LARGE_RESULT: Explanation(
        "A tool returned over 10,000 tokens at once, and later calls sent them again",
        "Have the tool page or filter its output, or write it to a file and return the path.",
    ),
    UNREAD_WRITES: Explanation(
        "These calls paid extra to write to the cache, and nothing read what they wrote",
        "Take the cache markers off one-shot calls, or mark only the part that they share.",
    ),
    LIFETIME_TOO_LONG: Explanation(
        "These calls paid for a long cache lifetime, but the default would have cost less",
        "Leave ttl out of the cache markers.",
    ),
    REPEATED_REQUEST: Explanation(
        "The same request was answered and billed more than once",
        "Look for a handler that fires twice, or a retry whose timeout is too short.",
    ),
}
