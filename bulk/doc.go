// Package bulk retries, resolves, cancels, resumes or migrates many runs at once. The
// command line and the HTTP API select and go through runs with this package too.
//
// [Do] is the whole job. [Select], [Order.Apply] and [Each] are its parts, for a
// caller that shows progress or reaches the runs in some other way.
package bulk
