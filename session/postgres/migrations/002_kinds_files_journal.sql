-- Times in bigint columns are Unix milliseconds.

-- A node of the first schema may still be running. Every write that it makes, and
-- every read of a log or a record, names something that is renamed or dropped below,
-- so it fails from now on. Its lease runs out as usual, and others then take its work.
LOCK TABLE leases, sessions, events, ids, checkpoints, generations, records;
ALTER TABLE leases RENAME TO nodes;
ALTER TABLE generations RENAME COLUMN generation TO deletions;
DROP FUNCTION append_batches, advance_head, delete_session;
DROP TYPE batch;

ALTER TABLE sessions
    ADD COLUMN kind text NOT NULL DEFAULT 'chat',
    ADD COLUMN parent text COLLATE "C" NOT NULL DEFAULT '',
    ADD COLUMN due bigint;
CREATE INDEX sessions_parent ON sessions (user_name, parent, name) WHERE parent <> '';
CREATE INDEX sessions_due ON sessions (due) WHERE due IS NOT NULL;

-- They hold images, and a state of another form, so the logs are folded again. That of a trimmed log
-- stays until the next, for what only the trimmed events held.
DELETE FROM checkpoints WHERE EXISTS (SELECT 1 FROM events WHERE events.session = checkpoints.session AND seq = 1);

-- Deleted sessions whose rows are still being removed. Events are left up to seq,
-- and ids from id on, so no step has to pass over the dead rows of the ones before.
CREATE TABLE deleted (
    session bigint PRIMARY KEY,
    seq     bigint NOT NULL,
    id      bytea NOT NULL DEFAULT ''
);

-- The journal.

-- The id marks this store's cursors.
CREATE TABLE store AS SELECT (random() * 2 ^ 48)::bigint AS id;
CREATE SEQUENCE positions CACHE 1;
SELECT setval('positions', 1); -- so that last_value has always been given out

-- The migration's code moves the rows here, adds the indexes, and drops events_1.
ALTER TABLE events RENAME TO events_1;
ALTER INDEX events_pkey RENAME TO events_1_pkey;
CREATE TABLE events (
    position bigint NOT NULL DEFAULT nextval('positions'),
    session  bigint NOT NULL,
    seq      bigint NOT NULL,
    searched boolean NOT NULL,
    body     bytea NOT NULL
);

-- The position of a record's last change is also its version. It has no default,
-- which keeps old nodes out. value is NULL once the record is removed, so that
-- the journal can tell of that.
ALTER TABLE records DROP COLUMN version, ADD COLUMN position bigint, ALTER COLUMN value DROP NOT NULL;
UPDATE records SET position = nextval('positions');
ALTER TABLE records ALTER COLUMN position SET NOT NULL;
CREATE INDEX records_position ON records (position);

-- Positions are not committed in their order. So before a writer takes any, it
-- takes a shared advisory lock whose key tells the last position given out. The
-- lock blocks nobody, and lasts until the writer's rows are visible or rolled back.
-- The key's top 16 bits tell it from other advisory locks.
CREATE FUNCTION announce_write() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared((x'5075'::bigint << 48) + last_value) FROM positions;
END $$;

-- journal_horizon returns a position at or below which nothing more will be committed.
-- Whoever took a position up to issued has either finished or shows in pg_locks, which is read later.
CREATE FUNCTION journal_horizon(known bigint, OUT horizon bigint, OUT issued bigint) LANGUAGE plpgsql AS $$
DECLARE
    settled bigint;
BEGIN
    SELECT last_value INTO issued FROM positions;
    IF issued = known THEN
        horizon := known;
        RETURN;
    END IF;
    SELECT least(issued, min(((classid::bigint & 65535) << 32) + objid::bigint)) INTO settled FROM pg_locks
    WHERE locktype = 'advisory' AND objsubid = 1 AND classid::bigint >> 16 = x'5075'::bigint
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database());
    -- After a crash of the server, a position may be given out again unless it or a later one was committed.
    horizon := greatest(0, (SELECT max(position) FROM events WHERE position <= settled),
        (SELECT max(position) FROM records WHERE position <= settled));
END $$;

-- put_record returns false for a conflict.
CREATE FUNCTION put_record(named bytea, new_value bytea, version bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM announce_write();
    IF version <> 0 THEN
        UPDATE records SET value = new_value, position = nextval('positions')
        WHERE name = named AND position = version AND value IS NOT NULL;
    ELSIF new_value IS NOT NULL THEN
        INSERT INTO records VALUES (named, new_value, nextval('positions'))
        ON CONFLICT (name) DO UPDATE SET value = excluded.value, position = excluded.position WHERE records.value IS NULL;
    ELSE
        RETURN NOT EXISTS (SELECT FROM records WHERE name = named AND value IS NOT NULL);
    END IF;
    RETURN FOUND;
END $$;

-- Files.

-- A user's files with the same hash share a blob.
CREATE TABLE files (
    size      bigint NOT NULL,
    blob      bigint NOT NULL,
    id        text COLLATE "C" PRIMARY KEY,
    user_name text COLLATE "C" NOT NULL,
    name      text NOT NULL,
    mime      text NOT NULL,
    hash      bytea NOT NULL
);
CREATE INDEX files_hash ON files (hash, user_name);

CREATE TABLE chunks (
    blob  bigint NOT NULL,
    start bigint NOT NULL,
    data  bytea NOT NULL,
    PRIMARY KEY (blob, start)
);
ALTER TABLE chunks ALTER COLUMN data SET STORAGE EXTERNAL; -- most files are compressed already

-- Blobs of no file: uploads under way, and those to remove, whose expires is 0.
CREATE TABLE loose_blobs (
    blob    bigint PRIMARY KEY,
    expires bigint NOT NULL
);

-- seq is that of the session's newest event that names the file.
CREATE TABLE file_uses (
    session bigint NOT NULL,
    seq     bigint NOT NULL,
    file    text COLLATE "C" NOT NULL,
    PRIMARY KEY (session, file)
);
CREATE INDEX file_uses_file ON file_uses (file);

-- A claim keeps a file for an event to come. Once it has expired, the janitor
-- checks whether anything else keeps the file, so a use that ends leaves an expired claim.
CREATE TABLE file_claims (
    id      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    expires bigint NOT NULL,
    file    text COLLATE "C" NOT NULL
);
CREATE INDEX file_claims_file ON file_claims (file, expires);
CREATE INDEX file_claims_expires ON file_claims (expires);

-- put_chunk and add_file return false if the blob's removal has begun.
CREATE FUNCTION put_chunk(of_blob bigint, at bigint, bytes bytea, until bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF at = 0 THEN
        INSERT INTO loose_blobs VALUES (of_blob, until);
    ELSE
        UPDATE loose_blobs SET expires = until WHERE blob = of_blob AND expires > 0;
    END IF;
    IF FOUND THEN
        INSERT INTO chunks VALUES (of_blob, at, bytes);
    END IF;
    RETURN FOUND;
END $$;

-- Whoever adds or removes a user's file holds the advisory lock (1, hashtext(user)).
CREATE FUNCTION add_file(new_id text, of_user text, named text, of_type text, bytes bigint, sum bytea, uploaded bigint, until bigint)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    shared bigint;
BEGIN
    PERFORM pg_advisory_xact_lock(1, hashtext(of_user));
    SELECT blob INTO shared FROM files WHERE hash = sum AND user_name = of_user LIMIT 1;
    IF FOUND THEN
        UPDATE loose_blobs SET expires = 0 WHERE blob = uploaded;
    ELSE
        DELETE FROM loose_blobs WHERE blob = uploaded AND expires > 0;
        IF NOT FOUND THEN
            RETURN false;
        END IF;
    END IF;
    INSERT INTO files VALUES (bytes, coalesce(shared, uploaded), new_id, of_user, named, of_type, sum) ON CONFLICT DO NOTHING;
    INSERT INTO file_claims (file, expires) VALUES (new_id, until);
    RETURN true;
END $$;

-- remove_files waits for no lock, so it cannot deadlock. It passes over a file that
-- is being added or named, and reports more, so that the caller tries again.
CREATE FUNCTION remove_files(now bigint, most_claims int, most_chunks int) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    claim   file_claims;
    f       files;
    loose   bigint;
    removed int;
    more    boolean := false;
BEGIN
    FOR claim IN SELECT * FROM file_claims WHERE expires <= now ORDER BY expires LIMIT most_claims FOR UPDATE SKIP LOCKED LOOP
        more := true;
        SELECT * INTO f FROM files WHERE id = claim.file;
        IF FOUND THEN
            CONTINUE WHEN NOT pg_try_advisory_xact_lock(1, hashtext(f.user_name));
            SELECT * INTO f FROM files WHERE id = claim.file FOR UPDATE SKIP LOCKED;
            CONTINUE WHEN NOT FOUND;
            DELETE FROM files WHERE id = f.id
                AND NOT EXISTS (SELECT FROM file_uses WHERE file = f.id)
                AND NOT EXISTS (SELECT FROM file_claims WHERE file = f.id AND expires > now);
            IF NOT EXISTS (SELECT FROM files WHERE hash = f.hash AND user_name = f.user_name) THEN
                INSERT INTO loose_blobs VALUES (f.blob, 0);
            END IF;
        END IF;
        DELETE FROM file_claims WHERE id = claim.id;
    END LOOP;

    FOR loose IN SELECT blob FROM loose_blobs WHERE expires <= now LIMIT most_chunks FOR UPDATE SKIP LOCKED LOOP
        more := true;
        DELETE FROM chunks WHERE blob = loose AND start = ANY (ARRAY(SELECT start FROM chunks WHERE blob = loose LIMIT most_chunks));
        GET DIAGNOSTICS removed = ROW_COUNT;
        IF removed = most_chunks THEN
            UPDATE loose_blobs SET expires = 0 WHERE blob = loose;
            EXIT;
        END IF;
        DELETE FROM loose_blobs WHERE blob = loose;
        most_chunks := most_chunks - removed;
    END LOOP;
    RETURN more;
END $$;

-- Appends.

CREATE TYPE file_use AS (file text, seq bigint);
CREATE TYPE batch AS (
    user_name text, name text, bucket bigint, generation bigint, after bigint,
    seq bigint, updated bigint, running boolean, kind text, parent text, agent text, title bytea,
    writer bigint, holders bigint[], due bigint, events event[], ids used_id[], files file_use[], checkpoint bytea, trim_to bigint
);

-- append_group stores what it can, and returns 'stored', 'conflict', 'missing file' or 'lease lost' for each batch.
CREATE FUNCTION append_group(batches batch[], most_trimmed int) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    b      batch;
    alive  bigint;
    target bigint;
BEGIN
    PERFORM announce_write();
    FOREACH b IN ARRAY batches LOOP
        IF alive IS DISTINCT FROM b.writer THEN
            -- The lock lets the lease be renewed, but not buried before this commits.
            SELECT node INTO alive FROM nodes WHERE node = b.writer AND expires > clock_timestamp() FOR KEY SHARE;
        END IF;
        IF alive IS NULL THEN
            RETURN NEXT 'lease lost';
            CONTINUE;
        END IF;
        IF b.files IS NOT NULL THEN
            IF NOT lock_files(b) THEN
                RETURN NEXT 'missing file';
                CONTINUE;
            END IF;
        END IF;
        target := advance_head(b);
        IF target IS NULL THEN
            RETURN NEXT 'conflict';
            CONTINUE;
        END IF;
        -- The session is locked, so its positions rise with its seqs.
        INSERT INTO events (session, seq, searched, body) SELECT target, e.seq, e.searched, e.json FROM unnest(b.events) e;
        IF b.ids IS NOT NULL THEN
            INSERT INTO ids SELECT target, i.seq, i.id FROM unnest(b.ids) i;
        END IF;
        IF b.files IS NOT NULL THEN
            PERFORM use_files(target, b.files);
        END IF;
        IF b.checkpoint IS NOT NULL THEN
            INSERT INTO checkpoints VALUES (target, b.checkpoint) ON CONFLICT (session) DO UPDATE SET state = excluded.state;
        END IF;
        IF b.trim_to <> 0 THEN
            b.trim_to := coalesce(
                (SELECT seq FROM events WHERE session = target AND seq <= b.trim_to ORDER BY seq OFFSET most_trimmed - 1 LIMIT 1), b.trim_to);
            DELETE FROM events WHERE session = target AND seq <= b.trim_to;
            DELETE FROM ids WHERE session = target AND seq <= b.trim_to;
            WITH ended AS (DELETE FROM file_uses WHERE session = target AND seq <= b.trim_to RETURNING file)
            INSERT INTO file_claims (file, expires) SELECT file, 0 FROM ended;
        END IF;
        RETURN NEXT 'stored';
    END LOOP;
END $$;

-- lock_files keeps a batch's files from being removed, and reports whether its user has them all.
CREATE FUNCTION lock_files(b batch) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    used file_use;
BEGIN
    FOREACH used IN ARRAY b.files LOOP
        PERFORM FROM files WHERE id = used.file AND user_name = b.user_name FOR KEY SHARE;
        IF NOT FOUND THEN
            RETURN false;
        END IF;
    END LOOP;
    RETURN true;
END $$;

-- use_files has a session keep files. Each use takes the place of the file's oldest claim.
CREATE FUNCTION use_files(target bigint, uses file_use[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    used file_use;
BEGIN
    FOREACH used IN ARRAY uses LOOP
        INSERT INTO file_uses VALUES (target, used.seq, used.file) ON CONFLICT (session, file) DO UPDATE SET seq = excluded.seq;
        DELETE FROM file_claims WHERE id = (
            SELECT id FROM file_claims WHERE file = used.file AND expires > 0 ORDER BY expires LIMIT 1 FOR UPDATE SKIP LOCKED);
    END LOOP;
END $$;

-- advance_head stores a batch's head and returns the session's id, or NULL for a conflict.
-- Each check comes after the lock that keeps its answer true.
CREATE FUNCTION advance_head(b batch) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    target bigint;
    used   used_id;
BEGIN
    SELECT id INTO target FROM sessions
    WHERE user_name = b.user_name AND name = b.name AND generation = b.generation AND seq = b.after
    FOR NO KEY UPDATE;
    IF FOUND THEN
        FOREACH used IN ARRAY coalesce(b.ids, '{}') LOOP
            PERFORM FROM ids WHERE session = target AND id = used.id;
            IF FOUND THEN
                RETURN NULL;
            END IF;
        END LOOP;
        UPDATE sessions
        SET seq = b.seq, updated = b.updated, running = b.running, holders = b.holders, due = b.due,
            kind = b.kind, parent = b.parent, agent = b.agent, title = b.title
        WHERE id = target;
    ELSIF b.after = 0 THEN
        INSERT INTO sessions (generation, seq, updated, running, holders, due, user_name, name, kind, parent, agent, title)
        VALUES (b.generation, b.seq, b.updated, b.running, b.holders, b.due, b.user_name, b.name, b.kind, b.parent, b.agent, b.title)
        ON CONFLICT (user_name, name) DO NOTHING RETURNING id INTO target;
        IF b.generation <> coalesce((SELECT deletions FROM generations WHERE bucket = b.bucket), 0) THEN
            DELETE FROM sessions WHERE id = target;
            RETURN NULL;
        END IF;
    END IF;
    RETURN target;
END $$;

-- Deletions.

-- purge_session removes a piece of a deleted session, and reports whether to go on.
CREATE FUNCTION purge_session(target bigint, most int) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    rest     deleted;
    next_seq bigint;
    next_id  bytea;
    released boolean;
BEGIN
    SELECT * INTO rest FROM deleted WHERE session = target FOR UPDATE;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    DELETE FROM events WHERE session = target AND seq > rest.seq - most AND seq <= rest.seq;
    SELECT max(seq) INTO next_seq FROM events WHERE session = target AND seq <= rest.seq - most;

    DELETE FROM ids WHERE session = target AND id = ANY (ARRAY(
        SELECT id FROM ids WHERE session = target AND id >= rest.id ORDER BY id LIMIT most));
    SELECT id INTO next_id FROM ids WHERE session = target AND id >= rest.id ORDER BY id LIMIT 1;

    WITH ended AS (
        DELETE FROM file_uses WHERE session = target AND file = ANY (ARRAY(SELECT file FROM file_uses WHERE session = target LIMIT most))
        RETURNING file)
    INSERT INTO file_claims (file, expires) SELECT file, 0 FROM ended;
    released := FOUND;

    IF next_seq IS NULL AND next_id IS NULL AND NOT released THEN
        DELETE FROM deleted WHERE session = target;
        RETURN false;
    END IF;
    UPDATE deleted SET seq = coalesce(next_seq, 0), id = coalesce(next_id, '\xff') WHERE session = target;
    RETURN true;
END $$;

CREATE FUNCTION unlink_session(of_user text, named text, in_bucket bigint, most int, OUT target bigint, OUT more boolean)
LANGUAGE plpgsql AS $$
DECLARE
    last bigint;
BEGIN
    DELETE FROM sessions WHERE user_name = of_user AND name = named RETURNING id, seq INTO target, last;
    IF NOT FOUND THEN
        target := 0;
        more := false;
        RETURN;
    END IF;
    DELETE FROM checkpoints WHERE session = target;
    INSERT INTO generations VALUES (in_bucket, 1) ON CONFLICT (bucket) DO UPDATE SET deletions = generations.deletions + 1;
    INSERT INTO deleted VALUES (target, last);
    more := purge_session(target, most);
END $$;
