// Package recent keeps the values that were used last, up to a total size.
package recent

import (
	"container/list"
	"sync"
)

// A Cache has values by name. It is safe for concurrent use.
type Cache[V comparable] struct {
	limit int64

	mu     sync.Mutex
	byName map[string]*list.Element
	order  list.List // It holds entries, and the last used is at the front.
	total  int64
}

type entry[V any] struct {
	name  string
	value V
	size  int64
}

// New returns a cache that drops its least recently used values to stay within a total
// size. It keeps the last one used even if that alone is larger.
func New[V comparable](limit int64) *Cache[V] {
	return &Cache[V]{limit: limit, byName: map[string]*list.Element{}}
}

// Get returns the value of a name, and whether it was there before. If it was not, the
// cache takes the one that fresh makes, with no size.
func (c *Cache[V]) Get(name string, fresh func() V) (value V, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if el := c.byName[name]; el != nil {
		c.order.MoveToFront(el)
		return el.Value.(*entry[V]).value, true
	}
	value = fresh()
	c.byName[name] = c.order.PushBack(&entry[V]{name: name, value: value})
	return value, false
}

// Resize sets the size of a value, if the cache still has it, and counts as a use.
func (c *Cache[V]) Resize(name string, value V, size int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	el := c.find(name, value)
	if el == nil {
		return
	}
	e := el.Value.(*entry[V])
	c.total += size - e.size
	e.size = size
	c.order.MoveToFront(el)
	for c.total > c.limit && c.order.Len() > 1 {
		c.remove(c.order.Back())
	}
}

// Remove drops a value, if the cache still has it.
func (c *Cache[V]) Remove(name string, value V) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if el := c.find(name, value); el != nil {
		c.remove(el)
	}
}

func (c *Cache[V]) find(name string, value V) *list.Element {
	if el := c.byName[name]; el != nil && el.Value.(*entry[V]).value == value {
		return el
	}
	return nil
}

func (c *Cache[V]) remove(el *list.Element) {
	e := c.order.Remove(el).(*entry[V])
	delete(c.byName, e.name)
	c.total -= e.size
}
