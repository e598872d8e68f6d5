-- Links model calls across processes and hosts, by the rule in otel_capture/report/linking/join.py.
-- Run it in the exporter's database once `otel_traces` exists. Run it again to upgrade: the rows stay.
--
--   clickhouse-client --database otel --queries-file lineage.sql

-- The model calls among the spans, in a narrow table, because linking reads them several times. A span that
-- was delivered twice is one row, and the later copy counts. A digest is hashed with its version and key id,
-- so that only comparable digests are equal. Absent digests and ids are zeros.
CREATE TABLE IF NOT EXISTS otel_capture_call_rows (
    start DateTime64(9),
    id FixedString(24),
    service LowCardinality(String),
    scope LowCardinality(String),
    model LowCardinality(String),
    conversation_id String,
    input_tokens Nullable(UInt64),
    output_tokens Nullable(UInt64),
    cached_tokens Nullable(UInt64),
    history UInt128,
    assistant UInt128,
    next_history UInt128,
    next_assistant UInt128,
    render UInt64,
    tools UInt64,
    instructions UInt64,
    recorded_id FixedString(24),
    recorded_status LowCardinality(String),
    recorded_changes Array(String),
    recorded_lost_tokens Nullable(UInt64),
    cache_status LowCardinality(Nullable(String)),
    cache_cause LowCardinality(Nullable(String)),
    missed_tokens Nullable(UInt64),
    options UInt64,
    cache_conditions LowCardinality(String)
)
ENGINE = ReplacingMergeTree
PARTITION BY toDate(start)
ORDER BY (start, id)
TTL toDateTime(start) + INTERVAL 30 DAY -- as `ttl` in clickhouse.yaml
SETTINGS ttl_only_drop_parts = 1;
ALTER TABLE otel_capture_call_rows ADD COLUMN IF NOT EXISTS options UInt64; -- earlier releases had none
ALTER TABLE otel_capture_call_rows ADD COLUMN IF NOT EXISTS cache_conditions LowCardinality(String);

-- Version 0.1.0 kept its rows inside `otel_capture_calls`, without the cache's columns. They are copied before
-- it is replaced, as their spans may be gone. In a new database, the view is made only so that this can run.
CREATE VIEW IF NOT EXISTS otel_capture_calls AS SELECT * FROM otel_capture_call_rows;
INSERT INTO otel_capture_call_rows (* EXCEPT (cache_status, cache_cause, missed_tokens, options, cache_conditions))
SELECT * EXCEPT '^(cache_|missed_|options)' FROM otel_capture_calls
WHERE NOT hasColumnInTable(currentDatabase(), 'otel_capture_calls', 'cache_status');
DROP VIEW otel_capture_calls;

-- Spans pass through this table, which stores nothing, so that new and stored ones are read by one query.
CREATE TABLE IF NOT EXISTS otel_capture_spans ENGINE = Null EMPTY AS
SELECT Timestamp, TraceId, SpanId, ServiceName, ScopeName, SpanAttributes FROM otel_traces;

CREATE MATERIALIZED VIEW otel_capture_calls TO otel_capture_call_rows AS
WITH
    SpanAttributes AS a,
    (key -> nullIf(a[key], '')) AS text_of,
    (key -> toUInt64OrNull(a[key])) AS count_of,
    -- A call that we read first hand counts as ours, whichever library's span it is on.
    if(a['otel_capture.source'] IN ('direct', 'wire'), 'otel_capture', ScopeName) AS read_by,
    (prefix -> startsWith(read_by, prefix)) AS in_scope,
    -- From here, generate_keys.py writes the keys of otel_capture/calls/facts.py.
    coalesce(text_of('gen_ai.request.model'), text_of('llm.model_name'), text_of('langfuse.observation.model.name')) AS
        stated_model,
    coalesce(text_of('gen_ai.conversation.id'), text_of('session.id'),
        text_of('traceloop.association.properties.session_id')) AS stated_conversation,
    coalesce(count_of('gen_ai.usage.input_tokens'), count_of('gen_ai.usage.prompt_tokens'),
        count_of('llm.token_count.prompt')) AS stated_input,
    coalesce(count_of('gen_ai.usage.output_tokens'), count_of('gen_ai.usage.completion_tokens'),
        count_of('llm.token_count.completion')) AS stated_output,
    coalesce(count_of('gen_ai.usage.cache_read.input_tokens'), count_of('gen_ai.usage.cache_read_input_tokens'),
        count_of('gen_ai.usage.prompt_tokens_details.cached_tokens'),
        count_of('gen_ai.usage.details.cache_read_tokens'), count_of('llm.token_count.prompt_details.cache_read')) AS
        cache_read,
    coalesce(count_of('gen_ai.usage.cache_write.input_tokens'), count_of('gen_ai.usage.cache_creation.input_tokens'),
        count_of('gen_ai.usage.cache_write_input_tokens'), count_of('gen_ai.usage.cache_creation_input_tokens'),
        count_of('gen_ai.usage.prompt_tokens_details.cache_creation_tokens'),
        count_of('gen_ai.usage.details.cache_write_tokens'), count_of('llm.token_count.prompt_details.cache_write')) AS
        cache_written,
    greatest(in_scope('opentelemetry.instrumentation.botocore'), in_scope('openlit.instrumentation.anthropic'),
        in_scope('openlit.instrumentation.bedrock')) AS scope_leaves_out_cache,
    -- To here.
    -- Some libraries leave the cached tokens out of the input.
    if(scope_leaves_out_cache, ifNull(cache_read, 0) + ifNull(cache_written, 0), 0) AS left_out,
    (name -> toUInt128(a[name] != '') * reinterpretAsUInt128(sipHash128(
        a[name], a['otel_capture.fingerprint.version'], a['otel_capture.fingerprint.key_id']
    ))) AS digest,
    ((trace, span) -> toFixedString(left(unhex(concat(trace, span)), 24), 24)) AS call_id
SELECT
    Timestamp AS start,
    call_id(TraceId, SpanId) AS id,
    ServiceName AS service,
    read_by AS scope,
    ifNull(stated_model, '') AS model,
    ifNull(stated_conversation, '') AS conversation_id,
    stated_input + left_out AS input_tokens,
    stated_output AS output_tokens,
    cache_read AS cached_tokens,
    digest('otel_capture.fingerprint.history') AS history,
    digest('otel_capture.fingerprint.assistant') AS assistant,
    digest('otel_capture.fingerprint.next_history') AS next_history,
    digest('otel_capture.fingerprint.next_assistant') AS next_assistant,
    toUInt64(digest('otel_capture.replay.render_digest')) AS render,
    toUInt64(digest('otel_capture.replay.tools_digest')) AS tools,
    toUInt64(digest('otel_capture.replay.instructions_digest')) AS instructions,
    call_id(a['otel_capture.lineage.parent_trace_id'], a['otel_capture.lineage.parent_span_id']) AS recorded_id,
    multiIf(
        a['otel_capture.lineage.status'] != '', a['otel_capture.lineage.status'],
        a['otel_capture.fingerprint.conversation'] != '' AND history = 0, 'root',
        'unknown'
    ) AS recorded_status,
    JSONExtract(a['otel_capture.lineage.changes'], 'Array(String)') AS recorded_changes,
    count_of('otel_capture.lineage.lost_tokens') AS recorded_lost_tokens,
    text_of('otel_capture.cache.status') AS cache_status,
    text_of('otel_capture.cache.cause') AS cache_cause,
    count_of('otel_capture.cache.missed_tokens') AS missed_tokens,
    toUInt64(digest('otel_capture.replay.options_digest')) AS options,
    a['otel_capture.cache.conditions'] AS cache_conditions
FROM otel_capture_spans;

-- First the spans that arrive from now on, and then those that are there, so that none falls between.
CREATE MATERIALIZED VIEW IF NOT EXISTS otel_capture_arrivals TO otel_capture_spans AS
SELECT Timestamp, TraceId, SpanId, ServiceName, ScopeName, SpanAttributes FROM otel_traces
WHERE mapContains(SpanAttributes, 'otel_capture.status');
INSERT INTO otel_capture_spans
SELECT Timestamp, TraceId, SpanId, ServiceName, ScopeName, SpanAttributes FROM otel_traces
WHERE mapContains(SpanAttributes, 'otel_capture.status');

-- Each call that started in a time range, with its parent. The search reaches an hour before the range.
--
--   SELECT * FROM otel_capture_lineage(since = now() - INTERVAL 1 DAY, until = now())
CREATE OR REPLACE VIEW otel_capture_lineage AS
WITH
    toFixedString('', 24) AS nobody,

    calls AS (
        SELECT
            *,
            sipHash64(left(id, 16)) AS trace,
            if(conversation_id = '', 0, sipHash64(conversation_id)) AS conversation
        FROM otel_capture_calls FINAL
        WHERE start >= {since:DateTime} - INTERVAL 1 HOUR AND start < {until:DateTime} + INTERVAL 60 SECOND
    ),

    -- Thousands of conversations can open alike, and pairing every child with every equal reply would be
    -- quadratic. Two replies of a kind prove "several", so the others meet only the children near them.
    replies AS (
        SELECT
            id, start, trace, conversation, next_history, next_assistant,
            row_number() OVER (PARTITION BY next_history, next_assistant, conversation = 0 ORDER BY start) AS nth
        FROM calls
        WHERE next_history != 0
    ),
    candidates AS (
        SELECT
            child.id AS child_id,
            reply.id AS reply_id,
            reply.trace = child.trace OR (reply.conversation = child.conversation AND child.conversation != 0) AS near,
            reply.start <= child.start AS earlier,
            toUnixTimestamp64Micro(reply.start) AS micros
        FROM (
            SELECT *, arrayJoin(arrayDistinct([0, trace, conversation])) AS place FROM calls WHERE history != 0
        ) AS child
        JOIN (
            SELECT *, arrayJoin(if(nth <= 2, [0], arrayDistinct([trace, if(conversation = 0, trace, conversation)])))
                AS place
            FROM replies
        ) AS reply ON reply.next_history = child.history AND reply.place = child.place
        WHERE reply.id != child.id
            AND (reply.next_assistant = 0 OR reply.next_assistant = child.assistant)
            AND (reply.conversation = 0 OR child.conversation = 0 OR reply.conversation = child.conversation)
            AND reply.start <= child.start + INTERVAL 60 SECOND
    ),
    best_candidates AS (
        SELECT child_id, reply_id, near, count() OVER (PARTITION BY child_id) AS rivals
        FROM candidates
        QUALIFY row_number() OVER (
            PARTITION BY child_id
            ORDER BY near DESC, earlier DESC, if(earlier, -micros, micros), if(earlier, bitNot(reply_id), reply_id)
        ) = 1
    ),

    decisions AS (
        WITH
            child.history != 0 AND recorded.next_history = child.history AND recorded.id != child.id
                AND (recorded.next_assistant = 0 OR recorded.next_assistant = child.assistant)
                AND (recorded.conversation = 0 OR child.conversation = 0 OR recorded.conversation = child.conversation)
                AND recorded.start <= child.start + INTERVAL 60 SECOND AS recorded_is_candidate,
            recorded.trace = child.trace OR (recorded.conversation = child.conversation AND child.conversation != 0)
                AS recorded_is_near,
            -- The process saw a call that is not here, so a lone candidate may be a stranger's twin.
            child.recorded_status = 'ambiguous' OR child.recorded_id != recorded.id AS saw_more,
            multiIf(
                recorded_is_candidate AND (recorded_is_near OR NOT best.near), 'sure',
                best.near, 'candidate',
                best.rivals = 0 OR saw_more, 'recorded',
                best.rivals = 1, 'candidate',
                'ambiguous'
            ) AS by_join,
            -- The model turns of the conversation's last reply, in another history: a rewrite across processes.
            -- A trace is not enough here, as parallel agents share one.
            child.history != 0 AND child.assistant != 0
                AND last_reply.next_assistant = child.assistant AND last_reply.scope = child.scope
                AND multiIf(
                    by_join = 'recorded',
                    child.recorded_status != 'ambiguous' AND recorded.next_assistant != child.assistant,
                    by_join = 'ambiguous' AND child.recorded_status = 'repeated'
                ) AS follows_last_reply
        SELECT
            child.*,
            multiIf(
                follows_last_reply, last_reply.id,
                by_join = 'candidate', best.reply_id,
                by_join = 'ambiguous', nobody,
                child.recorded_id
            ) AS parent_id,
            follows_last_reply OR by_join = 'candidate' AS joined,
            by_join = 'ambiguous' AND NOT follows_last_reply AS ambiguous
        FROM calls AS child
        LEFT JOIN best_candidates AS best ON best.child_id = child.id
        LEFT JOIN calls AS recorded ON recorded.id = child.recorded_id
        ASOF LEFT JOIN (SELECT * FROM calls WHERE next_history != 0 AND conversation != 0) AS last_reply
            ON last_reply.conversation = child.conversation AND last_reply.start < child.start
        WHERE child.start >= {since:DateTime} AND child.start < {until:DateTime}
    ),

    -- What the attributes of two calls show when no process saw both. Two instrumentations record a request
    -- differently, and may spell one model in two ways.
    parent.scope = child.scope AS alike,
    parent.render != 0 AND child.render != 0 AS summarized,
    parent.model != '' AND child.model != '' AND parent.model != child.model
        AND (alike OR (position(parent.model, child.model) = 0 AND position(child.model, parent.model) = 0))
        AS model_changed,
    alike AND summarized AND parent.tools != child.tools AS tools_changed,
    -- Spans of earlier releases have only the render digest, which also covers an option that has its default.
    alike AND summarized AND if(
        parent.options != 0 AND child.options != 0,
        parent.options != child.options,
        parent.render != child.render AND NOT (model_changed OR tools_changed)
    ) AS options_changed,
    parent.next_history != child.history AS history_changed,
    history_changed AND summarized AND parent.instructions != child.instructions AS instructions_changed,
    history_changed AND NOT instructions_changed AS items_changed,
    arrayFilter(
        (change, shows) -> shows,
        ['model_changed', 'tools_changed', 'instructions_changed', 'options_changed', 'items_changed'],
        [model_changed, tools_changed, instructions_changed, options_changed, items_changed]
    ) AS joined_changes,
    child.recorded_status = 'repeated' AS repeated,
    NOT (child.joined OR child.ambiguous) AS as_recorded,

    -- A joined call's process never saw its parent, so the cache is judged again here. That process has left
    -- the model's rules on the span. Without them, as in earlier releases, only a miss's cause is corrected.
    (name -> toInt64OrNull(extract(child.cache_conditions, concat(name, '=([0-9]+)')))) AS cache_rule,
    child.joined AND NOT repeated AND parent.input_tokens IS NOT NULL AND child.input_tokens IS NOT NULL
        AS is_comparable,
    is_comparable AND child.cache_conditions != '' AS is_judged,
    least(parent.input_tokens, child.input_tokens) AS reusable,
    toInt64(reusable) - toInt64(ifNull(child.cached_tokens, 0)) AS unread,
    ifNull(is_judged AND unread >= cache_rule('miss_tokens') AND reusable >= cache_rule('minimum_tokens'), false)
        AS misses,
    ifNull(is_comparable AND notEmpty(joined_changes) AND child.cache_cause IN ('opening_varies', 'unexplained'), false)
        AS is_disproved,
    (bytes -> lower(hex(bytes))) AS in_hex
SELECT
    child.start AS start,
    in_hex(left(child.id, 16)) AS trace_id,
    in_hex(right(child.id, 8)) AS span_id,
    child.service AS service,
    child.model AS model,
    child.conversation_id AS conversation_id,
    if(child.parent_id = nobody, NULL, in_hex(left(child.parent_id, 16))) AS parent_trace_id,
    if(child.parent_id = nobody, NULL, in_hex(right(child.parent_id, 8))) AS parent_span_id,
    multiIf(child.parent_id = nobody, NULL, child.joined, 'joined', 'recorded') AS link,
    multiIf(
        as_recorded OR repeated, child.recorded_status,
        child.ambiguous, 'ambiguous',
        empty(joined_changes), 'continued',
        'rewritten'
    ) AS status,
    multiIf(as_recorded, child.recorded_changes, child.ambiguous OR repeated, [], joined_changes) AS changes,
    child.input_tokens AS input_tokens,
    child.output_tokens AS output_tokens,
    child.cached_tokens AS cached_tokens,
    -- These three come before any item, so all goes with them that the provider did not read anyway.
    -- Else only the text could tell.
    multiIf(
        as_recorded, child.recorded_lost_tokens,
        hasAny(changes, ['model_changed', 'tools_changed', 'options_changed']),
        toUInt64(parent.input_tokens - least(parent.input_tokens, ifNull(child.cached_tokens, 0))),
        NULL
    ) AS lost_tokens,
    multiIf(
        NOT is_judged, child.cache_status,
        misses, 'miss',
        ifNull(child.cached_tokens, 0) > 0, 'hit',
        'cold'
    ) AS cache_status,
    multiIf(
        NOT is_judged, if(is_disproved, 'rewritten', child.cache_cause),
        NOT misses, NULL,
        -- A process that knows no parent gives only a cause that none can disprove.
        child.recorded_status = 'unknown' AND child.cache_cause IS NOT NULL, child.cache_cause,
        cache_rule('not_enabled') = 1, 'not_enabled',
        dateDiff('millisecond', parent.start, child.start) > 1000 * cache_rule('lifetime_seconds'), 'expired',
        notEmpty(joined_changes), 'rewritten',
        NULL
    ) AS cache_cause,
    multiIf(NOT is_judged, child.missed_tokens, misses, toUInt64(unread), 0) AS missed_tokens
FROM decisions AS child
LEFT JOIN calls AS parent ON parent.id = child.parent_id
SETTINGS join_use_nulls = 0;
