-- Small named values, as JSON.
CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;

-- One row for each distinct content, numbered from 0 without gaps, with the item that is sent for it.
CREATE TABLE contents (row INTEGER PRIMARY KEY, item INTEGER NOT NULL);
CREATE TABLE digests (digest INTEGER PRIMARY KEY, row INTEGER NOT NULL);
CREATE TABLE items (
    item INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, row INTEGER NOT NULL, body BLOB NOT NULL
);
-- Rows that came with an annotation or in the confidence file, and are not in the pool.
CREATE TABLE outside (row INTEGER PRIMARY KEY);
CREATE TABLE reserved (
    row INTEGER PRIMARY KEY,
    role TEXT NOT NULL CHECK (role IN ('confidence', 'audit')),
    rank INTEGER NOT NULL
);

-- Every accepted annotation, never changed or deleted.
CREATE TABLE annotations (
    seq INTEGER PRIMARY KEY,
    item INTEGER NOT NULL,
    annotator TEXT NOT NULL,
    kind TEXT NOT NULL CHECK (kind IN ('label', 'skip', 'retract')),
    label TEXT,
    at REAL NOT NULL,
    source TEXT NOT NULL
);
CREATE INDEX annotations_by_item ON annotations (item);
CREATE TABLE label_names (name TEXT PRIMARY KEY);
-- What each item's annotations resolve to. `changed` and `labelled` are values of annotations.seq.
CREATE TABLE resolved (
    item INTEGER PRIMARY KEY,
    row INTEGER NOT NULL,
    label TEXT,
    skipped INTEGER NOT NULL,
    disputed INTEGER NOT NULL,
    size INTEGER NOT NULL,
    changed INTEGER NOT NULL,
    labelled INTEGER
);
CREATE INDEX resolved_by_change ON resolved (changed);
CREATE INDEX resolved_by_row ON resolved (row);

CREATE TABLE outstanding (
    row INTEGER PRIMARY KEY,
    item INTEGER NOT NULL,
    round INTEGER NOT NULL,
    rank INTEGER NOT NULL,
    purpose TEXT NOT NULL,
    suggestion TEXT NOT NULL,
    confidence REAL,
    size INTEGER NOT NULL,
    sent REAL NOT NULL
);

-- Decisions are kept only while their point may still serve as a reference model.
CREATE TABLE points (round INTEGER PRIMARY KEY, point BLOB NOT NULL);
CREATE TABLE decisions (round INTEGER PRIMARY KEY, packed BLOB NOT NULL);
CREATE TABLE events (seq INTEGER PRIMARY KEY, type TEXT NOT NULL, body BLOB NOT NULL);

-- How far each watched file has been read, and what each source last said.
CREATE TABLE files (source TEXT PRIMARY KEY, bookmark BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE seen (
    source TEXT NOT NULL, item INTEGER NOT NULL, annotator TEXT NOT NULL, digests BLOB NOT NULL,
    PRIMARY KEY (source, item, annotator)
) WITHOUT ROWID;
CREATE TABLE stream_entries (number INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE);
CREATE TABLE rejections (
    number INTEGER PRIMARY KEY,
    source TEXT NOT NULL,
    digest BLOB NOT NULL,
    line INTEGER NOT NULL,
    cause TEXT NOT NULL,
    record TEXT NOT NULL,
    at REAL NOT NULL,
    UNIQUE (source, digest)
);
