package search

import "context"

func (x *Index) Sweep(ctx context.Context) error { return x.sweep(ctx) }

func Tune(p, m, s, c float64) { pairWeight, meaningWeight, support, crowding = p, m, s, c }
