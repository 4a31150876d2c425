package flowfile

import (
	"cmp"
	"encoding/json"
	"path/filepath"

	"go.yaml.in/yaml/v3"

	"github.com/reins/reins/internal/textfile"
)

// Peek returns the name of the flow in a file and the paths of its subflows and children,
// without building it. If it has no name that can be read, that is the path, and loading says why.
func Peek(path string) (name string, subflows []string) {
	text, _ := textfile.Read(path, maxFileSize)
	root, _ := textfile.Parse(path, text)
	var find func(n *yaml.Node)
	find = func(n *yaml.Node) {
		child := textfile.Get(n, "child")
		if ref := cmp.Or(textfile.Get(n, "flow"), textfile.Get(child, "flow"), child); ref != nil && textfile.Get(n, "name") != nil {
			subflows = append(subflows, filepath.FromSlash(relativeTo(filepath.ToSlash(path), ref.Value)))
		}
		for _, part := range n.Content {
			find(part)
		}
	}
	find(cmp.Or(root, &yaml.Node{}))
	return cmp.Or(cmp.Or(textfile.Get(root, "name"), &yaml.Node{}).Value, path), subflows
}

// PathOf returns the file that a [Flow.Source] was loaded from.
func PathOf(stored json.RawMessage) string {
	var s source
	_ = json.Unmarshal(stored, &s) // The path is then empty.
	return filepath.Join(s.Dir, s.Main)
}
