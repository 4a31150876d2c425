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

// Get returns the value of a name, if there is one.
func (c *Cache[V]) Get(name string) (value V, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if el := c.byName[name]; el != nil {
		return el.Value.(*entry[V]).value, true
	}
	return value, false
}

// Keep notes the use of a value and its present size. It does nothing if the name has another value.
func (c *Cache[V]) Keep(name string, value V, size int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byName[name] == nil {
		c.byName[name] = c.order.PushFront(&entry[V]{name: name, value: value})
	}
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
