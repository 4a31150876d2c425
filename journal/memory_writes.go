package journal

import (
	"bytes"
	"cmp"
	"context"
	"slices"
)

// Create implements [Store].
func (m *Memory) Create(ctx context.Context, c Create) (existing string, err error) {
	var woken []string
	existing, err = atomically(ctx, m, func(d *memData) (existing string, err error) {
		existing, woken, err = m.create(&c)
		return existing, err
	})
	c.First.Tell(woken)
	return existing, err
}

func (m *Memory) create(c *Create) (existing string, woken []string, _ error) {
	d := m.data
	if err := c.Check(); err != nil {
		return "", nil, err
	}
	if len(c.Identity) > 0 && !bytes.Equal(c.Identity, d.constants[IdentityName]) {
		return "", nil, ErrRotated
	}
	namesake := d.runOrStub(c.First.Run)
	if namesake != nil && !namesake.Removed() && bytes.Equal(namesake.records[0], c.First.Record) {
		return "", nil, nil
	}
	if c.Message != nil {
		known := d.mail.messages[string(c.Message.ID)]
		if known != nil && known.run != "" {
			return known.run, nil, nil
		}
	}
	key := string(c.Key)
	holders := slices.DeleteFunc(slices.Clone(d.holders[key]), func(h *memRun) bool { return h.KeyExpired(c.ExpiredBy) })
	if namesake != nil {
		existing = namesake.ID
	} else if len(holders) > 0 && !c.Again && holders[len(holders)-1].ID != c.Beside {
		existing = holders[len(holders)-1].ID
	}
	if existing != "" {
		return existing, d.offer(d.mail.store(existing, c.Messages()...)), nil
	}
	if err := c.First.CheckOpen(d.request); err != nil {
		return "", nil, err
	}
	d.stored++
	r := &memRun{at: d.stored, epoch: 1, key: key, Run: Run{
		ID: c.First.Run, Tenant: c.Tenant, Flow: c.Flow, Version: c.Version, Priority: c.Priority, Created: memTime(c.Created), DataKey: memBytes(c.DataKey),
	}}
	d.runs = append(d.runs, r)
	d.runByID[r.ID] = r
	if r.Tenant != "" {
		d.tenantRuns[r.Tenant] = append(d.tenantRuns[r.Tenant], r)
	}
	if key != "" {
		for _, h := range d.holders[key] {
			if h.KeyExpired(c.ExpiredBy) {
				h.key = ""
			}
		}
		d.holders[key] = append(holders, r)
	}
	for _, group := range c.Groups {
		d.join(r, string(group), c.Created)
	}
	m.hold(r)
	_, woken = m.apply(r, &c.First, c.First.Fingerprint(), d.mail.store(r.ID, c.Messages()...))
	return "", woken, nil
}

// Claim implements [Store].
func (m *Memory) Claim(ctx context.Context, run string) (epoch int64, err error) {
	return atomically(ctx, m, func(d *memData) (int64, error) {
		r := d.runByID[run]
		switch {
		case r == nil:
			return 0, ErrNotFound
		case r.Status.Ended():
			return 0, ErrFinished
		case r.owner != nil:
			return 0, ErrOwned
		}
		m.hold(r)
		r.epoch++
		return r.epoch, nil
	})
}

func (m *Memory) hold(r *memRun) {
	r.owner = m
	m.held[r] = struct{}{}
}

// Append implements [Store].
func (m *Memory) Append(ctx context.Context, a Append) (signalled bool, err error) {
	if err := a.CheckMail(); err != nil {
		return false, err
	}
	var woken []string
	fingerprint := a.Fingerprint()
	signalled, err = atomically(ctx, m, func(d *memData) (signalled bool, _ error) {
		r := d.runByID[a.Run]
		if r == nil {
			return false, ErrFenced
		}
		repeat, err := Fence{Epoch: r.epoch, Seq: r.Seq, Last: r.last, Held: r.owner == m}.Admit(&a, fingerprint)
		if err == nil {
			err = a.CheckOpen(d.request)
		}
		if err != nil {
			return false, err
		}
		if repeat {
			return len(r.signals) > 0, nil
		}
		signalled, woken = m.apply(r, &a, fingerprint, nil)
		return signalled, nil
	})
	a.Tell(woken)
	return signalled, err
}

// apply carries out an Append that has been admitted, and matches the free messages along
// with its own. It reports whether it leaves signals, and returns the runs that it signals.
func (m *Memory) apply(r *memRun, a *Append, fingerprint int64, free []*memMessage) (signalled bool, woken []string) {
	d := m.data
	r.Seq, r.last = a.Seq, fingerprint
	d.usage.Add(a.Usage...)
	if len(a.Record) > 0 {
		r.records = append(r.records, memBytes(a.Record))
	}
	if s := a.Summary; s != nil {
		r.Summary = *s
		r.Updated, r.Wake, r.Signature = memTime(s.Updated), memTime(s.Wake), memBytes(s.Signature)
	}
	if a.Suspicion != nil {
		r.Suspicion = *a.Suspicion
	}
	if len(a.State) > 0 {
		r.state = memBytes(a.State)
	}
	r.Migrated = cmp.Or(a.Version, r.Migrated)
	for _, q := range a.Open {
		if _, known := d.requestAt[q.ID]; !known {
			q.Run, q.Tenant, q.State, q.Opened, q.Deadline = r.ID, r.Tenant, Pending, memTime(q.Opened), memTime(q.Deadline)
			d.requestAt[q.ID] = len(d.requests)
			r.requests = append(r.requests, len(d.requests))
			d.requests = append(d.requests, q)
		}
	}
	for _, id := range a.Withdraw {
		if q := d.request(id); q.Run == r.ID && q.State == Pending {
			d.requests[d.requestAt[id]].State = Withdrawn
		}
	}
	r.signals = slices.DeleteFunc(r.signals, func(s Signal) bool { return s.Kind != Delivery && slices.Contains(a.Consume, s.ID) })
	if a.FreeKey && r.key != "" {
		d.holders[r.key] = slices.DeleteFunc(d.holders[r.key], func(h *memRun) bool { return h == r })
		r.key = ""
	}
	if a.Ends() {
		d.withdrawAll(r)
		r.signals = nil
	}
	names := d.changePermits(r, a)
	free = append(free, d.mail.closeWaits(r, a)...)
	free = append(free, d.mail.store("", a.Post...)...)
	signalled = len(r.signals) > 0
	if a.Releases(signalled) {
		r.owner = nil
		delete(m.held, r)
	}
	woken = d.grant(names, a)
	// The messages are offered first, since the waits that were open before have the first choice.
	woken = append(woken, d.offer(free)...)
	woken = append(woken, d.openWaits(r, a.OpenedWaits())...)
	return signalled, woken
}

func (d *memData) withdrawAll(r *memRun) {
	for _, at := range r.requests {
		if q := &d.requests[at]; q.State == Pending {
			q.State = Withdrawn
		}
	}
	r.requests = nil
}

// Send implements [Store].
func (m *Memory) Send(ctx context.Context, s Signal) error {
	_, err := atomically(ctx, m, func(d *memData) (int64, error) {
		r := d.runByID[s.Run]
		if r == nil {
			return 0, ErrNotFound
		}
		state, err := s.Judge(r.Status, d.request(s.Request))
		if err != nil {
			return 0, err
		}
		if s.Kind == Cancel {
			d.withdrawAll(r)
		} else if state != "" {
			d.requests[d.requestAt[s.Request]].State = state
		}
		d.lastSignal++
		s.ID, s.Time, s.Data = d.lastSignal, memTime(s.Time), memBytes(s.Data)
		r.signals = append(r.signals, s)
		return s.ID, nil
	})
	return err
}

// Reopen implements [Store].
func (m *Memory) Reopen(ctx context.Context, o Reopening) (rival string, err error) {
	return atomically(ctx, m, func(d *memData) (string, error) {
		r := d.runByID[o.Run]
		if r == nil {
			return "", ErrNotFound
		}
		if err := o.Admit(r.Status, r.Seq, r.DataKey); err != nil {
			return "", err
		}
		key, kept := cmp.Or(r.key, string(o.Key)), r.key != ""
		if holders := d.holders[key]; len(holders) > 0 {
			newest := holders[len(holders)-1]
			if newest.at > r.at || !kept && !o.Again {
				return newest.ID, nil
			}
		}
		if key != "" && !kept {
			d.holders[key] = append(d.holders[key], r) // No holder is newer.
		}
		r.key, r.DataKey = key, memBytes(o.DataKey)
		r.epoch++
		a := o.Append(r.epoch)
		m.apply(r, a, a.Fingerprint(), nil)
		return "", nil
	})
}
