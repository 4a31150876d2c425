// Package memories stores the items of package memory, and tells package retention
// where they and their copies are.
//
// Each version of an item is an act, which is a run of one record with a data key of its
// own. It has no unique key and its id looks generated, so its removal leaves no stub.
// Groups index the versions, and the runs that have used them. A group is not sealed, so
// a version that one leads to is checked against what was asked for.
//
// The newest version of a key, in the store's order, is the item. A write files a version
// and then erases all the others, so concurrent writers agree on the winner, and a crash
// between the two leaves only a version that readers pass over.
package memories
