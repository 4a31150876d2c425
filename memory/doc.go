// Package memory keeps short texts by key, in namespaces that outlast runs and threads.
//
// [With] gives an agent tools that remember, recall, search and forget, in a namespace
// that code chooses. [Put], [Get], [Search] and [Forget] are the same as steps, and a
// [Store] serves code outside a run.
//
// Items are sealed in the engine's journal, and belong to the tenant of the run or the
// context. A namespace is named for its person, such as "ida" or "ida/preferences", and
// retention's Keeper.ErasePerson erases it with the runs that have used it.
package memory
