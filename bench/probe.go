package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// A probe is a workload with no peer.
type probe struct {
	name string
	run  func(context.Context, *lab) error
}

func probes() []probe {
	return []probe{
		{"scale", scale},
		{"start", start},
		{"support-batch", supportBatch},
		{"waiting", waiting},
		{"build", build},
		{"resume", resume},
		{"answer", answer},
		{"events", events},
		{"children", children},
		{"renewals", renewals},
		{"verify", verify},
		{"large-email", largeEmail},
		{"large-junit", largeJUnit},
		{"large-notes", largeNotes},
		{"large-policies", largePolicies},
		{"large-payload", largePayload},
		{"large-map", largeMap},
		{"large-agent", largeAgent},
		{"large-chat", largeChat},
		{"large-store", largeStore},
		{"overload", overload},
		{"idle-streams", idleStreams},
		{"thread", thread},
		{"streams", streams},
	}
}

// A lab is where a probe works, and gathers its figures.
type lab struct {
	options
	folder  string
	figures []reading
}

func (l *lab) note(r reading) { l.figures = append(l.figures, r.judged()) }

// sized returns a size, shrunk as the options say.
func (o options) sized(n int) int { return max(n/o.shrink, 1) }

// home returns a new one, with the binary that has the benchmark's flows.
func (l *lab) home(ctx context.Context, size int) (h home, err error) {
	h.binary, err = l.program(ctx, appPackage)
	if err == nil {
		h.dir, err = os.MkdirTemp(l.folder, "home-")
	}
	h.size = size
	return h, err
}

const (
	reinsPackage = "github.com/reins/reins/cmd/reins"
	appPackage   = "github.com/reins/reins/bench/cmd/app"
	emptyPackage = "github.com/reins/reins/bench/cmd/empty"
)

// program builds a main package, the first time that it is needed.
func (o options) program(ctx context.Context, pkg string) (string, error) {
	if o.binary != "" && pkg != emptyPackage {
		return filepath.Abs(o.binary)
	}
	path := filepath.Join(o.dir, filepath.Base(pkg))
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if out, err := exec.CommandContext(ctx, "go", "build", "-o", path, pkg).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s, from the folder bench: %w\n%s", pkg, err, out)
	}
	return path, nil
}

// A way is one interface's means of doing a job of the home's size.
type way struct {
	name string
	run  func(context.Context, home) (cost, error)
}

// linear is how many times the cost of a tenth of a job the whole may take. The
// rest over ten is for noise, caches and a collector that a small job hardly wakes; a cost that grows with the square takes 100.
const linear = 20

// grow does a job in each way, in order, at a tenth of its size and then in full.
// Each size has one home, so a way can look at what those before it have left.
func (l *lab) grow(ctx context.Context, size int, prepare func(home) error, ways ...way) error {
	var costs [2][]cost
	for i, n := range []int{size / 10, size} {
		h, err := l.home(ctx, l.sized(n))
		if err == nil {
			err = prepare(h)
		}
		if err != nil {
			return err
		}
		for _, w := range ways {
			c, err := w.run(ctx, h)
			if err != nil {
				return fmt.Errorf("%s, at %d: %w", w.name, h.size, err)
			}
			costs[i] = append(costs[i], c)
		}
	}
	for i, w := range ways {
		tenth, full := costs[0][i], costs[1][i]
		l.note(reading{Name: w.name, Unit: "s of CPU", Value: full.cpu.Seconds(), Base: tenth.cpu.Seconds(), MostRatio: linear, Note: fmt.Sprintf("%.2f s on the clock", full.wall.Seconds())})
		l.note(reading{Name: w.name, Unit: "MB", Value: full.peak, Base: tenth.peak, MostRatio: linear})
	}
	return nil
}

// best returns the quickest of some tries.
func (l *lab) best(try func() (cost, error)) (best cost, _ error) {
	for i := range l.rounds {
		c, err := try()
		if err != nil {
			return c, err
		}
		if i == 0 || c.wall < best.wall {
			best = c
		}
	}
	return best, nil
}

func milliseconds(c cost) float64 { return c.wall.Seconds() * 1e3 }
