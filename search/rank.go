package search

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// The table keeps no text, and counts marks as letters, as the scripts of India need.
const rankSchema = `CREATE VIRTUAL TABLE texts USING fts5(text, content = '',
	tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'")`

// insertSize is how many texts share a statement.
const insertSize = 200

// Rank returns the positions of at most limit of the texts that match a query, the best
// first. Of two that match equally well, the earlier comes first. It ranks as a [Folder]
// does, and also finds words in scripts that have no spaces between them.
//
// It is for short texts that must not reach the disk. It builds an index in memory on
// each call, so its time grows with the size of all the texts.
func Rank(ctx context.Context, texts []string, query string, limit int) (best []int, err error) {
	if err := checkLimit(limit); err != nil {
		return nil, err
	}
	match := matchExpression(segmented(queryStart(query)))
	if match == "" || len(texts) == 0 {
		return nil, nil
	}
	db, err := sql.Open("sqlite", "file::memory:?_pragma=temp_store=MEMORY")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	tx, err := db.BeginTx(ctx, nil) // The database lives in this transaction's connection.
	if err != nil {
		return nil, err
	}
	defer func() { _ = tx.Rollback() }() // Nothing is to be kept.
	if err := indexTexts(ctx, tx, texts); err != nil {
		return nil, err
	}
	rows, err := tx.QueryContext(ctx, `SELECT rowid - 1 FROM texts WHERE texts MATCH ? ORDER BY bm25(texts), rowid LIMIT ?`, match, limit)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		var position int
		if err := rows.Scan(&position); err != nil {
			return nil, err
		}
		best = append(best, position)
	}
	return best, rows.Err()
}

// indexTexts makes a table of the texts, whose rowids count from 1.
func indexTexts(ctx context.Context, tx *sql.Tx, texts []string) error {
	_, err := tx.ExecContext(ctx, rankSchema)
	for from := 0; from < len(texts) && err == nil; from += insertSize {
		var values []any
		for _, text := range texts[from:min(from+insertSize, len(texts))] {
			values = append(values, segmented(text))
		}
		_, err = tx.ExecContext(ctx, `INSERT INTO texts (text) VALUES (?)`+strings.Repeat(", (?)", len(values)-1), values...)
	}
	return err
}

// gramSize returns how many letters of a script stand for a word, or 0 if spaces mark its
// words. Korean, Arabic and Hebrew have spaces, but join particles and articles to a word.
func gramSize(r rune) int {
	switch {
	case r < 0x590 || !isWordPart(r) || unicode.IsDigit(r):
		return 0
	case r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul):
		return 2
	case unicode.In(r, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.Arabic, unicode.Hebrew):
		return 3
	}
	return 0
}

// segmented returns a text in which each stretch of such a script is replaced by its
// overlapping groups of letters, with spaces between them.
func segmented(text string) string {
	text = norm.NFKC.String(text)
	if !strings.ContainsFunc(text, func(r rune) bool { return gramSize(r) > 0 }) {
		return text
	}
	var out strings.Builder
	for rest := []rune(text); len(rest) > 0; {
		size, end := gramSize(rest[0]), 1
		for end < len(rest) && gramSize(rest[end]) == size {
			end++
		}
		if size == 0 {
			out.WriteString(string(rest[:end]))
		} else {
			writeGrams(&out, rest[:end], min(size, end))
		}
		rest = rest[end:]
	}
	return out.String()
}

func writeGrams(out *strings.Builder, letters []rune, size int) {
	for i, r := range letters {
		if i+size <= len(letters) {
			out.WriteString(" " + string(letters[i:i+size]))
		}
		if size > 1 && unicode.In(r, unicode.Han, unicode.Hangul) { // One of these is often a word.
			out.WriteString(" " + string(r))
		}
	}
	out.WriteByte(' ')
}
