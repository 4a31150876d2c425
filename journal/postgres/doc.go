// Package postgres is a [journal.Store] in a PostgreSQL database, which
// processes on many machines can share. Its tables have names that begin with
// reins_, in the first schema of the connection's search_path.
//
// One goroutine commits whatever has queued, in two round trips, so concurrent
// runs share a sync and a lone run waits for no timer. Each Store holds a lease
// on the database's clock, and frees the runs of any whose lease has run out.
//
// To follow a write, start at [Store.Append] in writes.go. It queues a write with the
// writer (writer.go), which commits a batch of them (transaction.go) in three steps:
// lock and read what they need (load.go), decide each one in memory (writes.go), and
// store the changes (save.go). Permits and the mailbox come last, each in a further
// round trip that only a batch which changes them makes.
//
// A transaction takes its locks in this order, so that no two wait for each
// other: its receipt, the order lock, its owner, runs by id, counters by name,
// groups, usage by key, the names of permits, and the boxes of the mailbox.
package postgres
