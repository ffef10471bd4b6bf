package cache_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/pulsegate/pulsegate/agentloop/internal/cache"
	"github.com/pulsegate/pulsegate/session"
)

type value struct{ size, users, pins int }

func (v *value) Size() int { return v.size }
func (v *value) Unload()   { v.size = 0 }

func TestOnlyIdleValuesAreDroppedAndTheyFit(t *testing.T) {
	const limit = 10
	rapid.Check(t, func(t *rapid.T) {
		newest, active := map[session.Key]*value{}, map[session.Key]bool{}
		c := cache.New(cache.Config[*value]{
			Bytes: limit,
			New: func(key session.Key) *value {
				if old := newest[key]; old != nil && old.users+old.pins > 0 {
					t.Fatalf("%v has two values", key)
				}
				newest[key] = &value{}
				return newest[key]
			},
			Activate: func(key session.Key) func() {
				active[key] = true
				return func() { active[key] = false }
			},
		})
		for range 100 {
			key := session.Key{Name: rapid.SampledFrom([]string{"a", "b", "c", "d"}).Draw(t, "key")}
			switch v, step := newest[key], rapid.IntRange(0, 3).Draw(t, "step"); {
			case v != nil && v.users > 0 && step <= 1:
				v.size = rapid.IntRange(0, limit+1).Draw(t, "size")
				v.users--
				c.Release(key)
			case v != nil && v.users > 0 && step == 2:
				v.pins++
				c.Pin(key)
			case v != nil && v.pins > 0 && step <= 2:
				v.pins--
				c.Unpin(key)
			default:
				c.Use(key).users++
			}

			idle := 0
			for key, v := range newest {
				held := v.users+v.pins > 0
				if _, kept := c.Peek(key); active[key] != held || kept != (held || v.size > 0) {
					t.Fatalf("%v is %+v; active: %v, kept: %v", key, *v, active[key], kept)
				}
				if v.users == 0 {
					idle += v.size
				}
			}
			if idle > limit {
				t.Fatalf("idle values hold %d bytes", idle)
			}
		}
	})
}
