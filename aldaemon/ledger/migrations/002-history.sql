-- Contents are found by their letters, whatever the spacing, so several rows may share a digest.
DROP TABLE digests;
CREATE TABLE digests (
    digest INTEGER NOT NULL, row INTEGER NOT NULL, PRIMARY KEY (digest, row)
) WITHOUT ROWID;
INSERT INTO digests
SELECT content_digest(body), contents.row FROM contents JOIN items USING (item) ORDER BY 1, 2;

-- The items that share a row with the item that `contents` names.
CREATE TABLE twins (row INTEGER NOT NULL, item INTEGER NOT NULL, PRIMARY KEY (row, item))
WITHOUT ROWID;
INSERT INTO twins
SELECT row, items.item FROM items JOIN contents USING (row) WHERE items.item != contents.item;

-- Ids that a file of items has given to a second content. `row` is what the id names in the pool
-- file now, if that file has changed its meaning, and NULL if the second content was rejected.
CREATE TABLE ambiguous_ids (
    id TEXT NOT NULL, source TEXT NOT NULL, row INTEGER, PRIMARY KEY (id, source)
) WITHOUT ROWID;

-- The items for which the pool file holds an answer, which counts only once it is imported.
CREATE TABLE pool_answers (item INTEGER PRIMARY KEY);

-- The pool file is read again, to fill these two tables.
UPDATE facts SET value = CAST('"unread"' AS BLOB) WHERE name = 'pool_file';

-- A digest of the answers in each version of a watched file that has held several.
CREATE TABLE file_versions (digest INTEGER PRIMARY KEY);

-- `at` orders an item's history. `stated` is the time that the annotation gave, if it gave one.
ALTER TABLE annotations ADD COLUMN stated REAL;
UPDATE annotations SET stated = at
WHERE at > (SELECT CAST(value AS REAL) FROM facts WHERE name = 'last_arrival');
-- A time that lay in the future gives way to the order of arrival.
UPDATE annotations AS future SET at = coalesce(
    (SELECT max(at) FROM annotations WHERE item = future.item AND seq < future.seq AND stated IS NULL),
    (SELECT min(at) FROM annotations WHERE item = future.item AND stated IS NULL),
    (SELECT CAST(value AS REAL) FROM facts WHERE name = 'last_arrival')
) WHERE stated IS NOT NULL;

-- Their labels are voted on again when the ledger is opened.
INSERT INTO facts
SELECT 'items_to_resolve', CAST(json_group_array(item) AS BLOB) FROM resolved
WHERE row IN (SELECT row FROM twins)
   OR item IN (SELECT item FROM annotations WHERE stated IS NOT NULL)
HAVING count(*) > 0;
