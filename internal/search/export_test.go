package search

import "context"

func (x *Index) Sweep(ctx context.Context) error { return x.sweep(ctx) }
