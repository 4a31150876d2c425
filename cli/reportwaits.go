package cli

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/flows/kit"
	"github.com/reins/reins/internal/words"
)

// mostAwaited is how many of a run's waits, and how many of its descendants, a report describes.
const mostAwaited = 20

// describeAwaited returns a paragraph for each event and child that a run waits for. A
// child's has what the child waits for in turn, until room such children have been read.
func (out *printer) describeAwaited(info *reins.Info, room *int) (parts []string) {
	for i, w := range info.Waits {
		if i == mostAwaited {
			parts = append(parts, fmt.Sprintf("It waits for %s, which --json lists.", words.Plural(len(info.Waits)-i, "more event")))
			break
		}
		parts = append(parts, out.describeWait(w, info.Tenant))
	}
	for i, id := range info.Children {
		if *room == 0 {
			parts = append(parts, fmt.Sprintf("It waits for %s, which --json lists; \"%s inbox\" has their requests.", words.Plural(len(info.Children)-i, "more child run"), out.command()))
			break
		}
		*room--
		parts = append(parts, out.describeChild(id, room))
	}
	return parts
}

func (out *printer) describeWait(w reins.Awaited, tenant string) string {
	key, argument := fmt.Sprintf("the key %q", w.Key), shellWord(w.Key)
	if w.Key == "" { // Every wait has one, unless it is withheld.
		key, argument = "a key that is withheld", "KEY"
	}
	command := out.commandFor(tenant) + " send"
	if strings.HasPrefix(w.Key, "-") {
		command += " --"
	}
	text := fmt.Sprintf("%s waits for the event %s with %s until %s\nNext: %s %s %s FILE", w.Address, w.Event, key, clock(w.Deadline), command, w.Event, argument)
	if w.Schema != nil && string(w.Schema) != "true" { // That schema allows any value.
		text += fmt.Sprintf(", with a value that fits %s", w.Schema)
	}
	return text
}

var plainWord = regexp.MustCompile(`^[\w@%+:,./-]+$`)

// shellWord returns a text as one argument of a POSIX shell. A key comes from a run's
// input, and a person will paste the line that has it.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func (out *printer) describeChild(id string, room *int) string {
	child, err := out.readChild(id)
	if err != nil {
		return "It waits for its child run " + id
	}
	head := fmt.Sprintf("It waits for its child, %s run %s: %s", child.Flow, child.Run, kit.State(child))
	var parts []string
	if child.Status == reins.Parked {
		parts = append(parts, child.Err.Error(), out.wayOn(child))
	}
	for _, p := range child.Requests {
		parts = append(parts, out.describePending(p))
	}
	parts = append(parts, out.describeAwaited(child, room)...)
	if len(parts) == 0 && !child.Status.Ended() {
		parts = append(parts, out.whatContinues(child))
	}
	if len(parts) == 0 {
		return head
	}
	return head + "\n" + indent(strings.Join(parts, "\n"))
}
