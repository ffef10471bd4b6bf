-- Times are Unix milliseconds.

ALTER TABLE sessions ADD COLUMN kind TEXT NOT NULL DEFAULT 'chat';
ALTER TABLE sessions ADD COLUMN parent TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN due INTEGER;
CREATE INDEX sessions_parent ON sessions (user_name, parent, name) WHERE parent <> '';
CREATE INDEX sessions_due ON sessions (due) WHERE due IS NOT NULL;

ALTER TABLE generations RENAME COLUMN generation TO deletions;

-- They hold images, and a state of another form, so the logs are folded again. That of a trimmed log
-- stays until the next, for what only the trimmed events held.
DELETE FROM checkpoints WHERE EXISTS (SELECT 1 FROM events WHERE events.session = checkpoints.session AND seq = 1);

-- The last position given out before the newest removal of events, so that none is given out again after a restart.
ALTER TABLE node ADD COLUMN position INTEGER NOT NULL DEFAULT 0;

-- Each start begins an era, whose id marks the cursors of the positions from its own on.
CREATE TABLE eras (
    position INTEGER PRIMARY KEY,
    id       INTEGER NOT NULL DEFAULT (random() & 0xffffffffffff)
);
INSERT INTO eras (position) VALUES (0);

-- Rows lie in the order of arrival, so the events of one commit share pages.
-- The migration's code moves them here, and drops events_1.
ALTER TABLE events RENAME TO events_1;
CREATE TABLE events (
    position INTEGER PRIMARY KEY,
    session  INTEGER NOT NULL,
    seq      INTEGER NOT NULL,
    searched INTEGER NOT NULL,
    body     BLOB NOT NULL,
    UNIQUE (session, seq)
);

-- The position of a record's last change is also its version.
ALTER TABLE records RENAME TO records_1;
CREATE TABLE records (
    position INTEGER PRIMARY KEY,
    name     BLOB NOT NULL UNIQUE,
    value    BLOB -- NULL once it is removed, so that the journal can tell of that
);
INSERT INTO records SELECT version + (SELECT coalesce(max(rowid), 0) FROM events_1), name, value FROM records_1;
DROP TABLE records_1;

-- A user's files with the same hash share a blob.
CREATE TABLE files (
    id        TEXT PRIMARY KEY,
    user_name TEXT NOT NULL,
    name      TEXT NOT NULL,
    mime      TEXT NOT NULL,
    size      INTEGER NOT NULL,
    hash      BLOB NOT NULL,
    blob      INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX files_hash ON files (user_name, hash);

CREATE TABLE chunks (
    blob  INTEGER NOT NULL,
    start INTEGER NOT NULL,
    data  BLOB NOT NULL,
    UNIQUE (blob, start)
);

-- Blobs of no file: uploads under way, and those to remove, whose expires is 0.
CREATE TABLE loose_blobs (
    blob    INTEGER PRIMARY KEY,
    expires INTEGER NOT NULL
);

-- seq is that of the session's newest event that names the file.
CREATE TABLE file_uses (
    session INTEGER NOT NULL,
    file    TEXT NOT NULL,
    seq     INTEGER NOT NULL,
    PRIMARY KEY (session, file)
) WITHOUT ROWID;
CREATE INDEX file_uses_file ON file_uses (file);

-- A claim keeps a file for an event to come. Once it has expired, the janitor
-- checks whether anything else keeps the file, so a use that ends leaves an expired claim.
CREATE TABLE file_claims (
    file    TEXT NOT NULL,
    expires INTEGER NOT NULL
);
CREATE INDEX file_claims_file ON file_claims (file, expires);
CREATE INDEX file_claims_expires ON file_claims (expires);

CREATE TRIGGER file_uses_ended AFTER DELETE ON file_uses
BEGIN
    INSERT INTO file_claims VALUES (old.file, 0);
END;

CREATE TRIGGER files_removed AFTER DELETE ON files
WHEN NOT EXISTS (SELECT 1 FROM files WHERE user_name = old.user_name AND hash = old.hash)
BEGIN
    INSERT INTO loose_blobs VALUES (old.blob, 0);
END;
