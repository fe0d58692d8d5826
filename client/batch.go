package client

import (
	"context"
	"errors"

	"github.com/delayd/delayd/internal/task/merge"
)

// batcher merges concurrent calls of the same group into one RPC.
type batcher[Group comparable, Item, Result any] struct {
	merge.Batcher[Group, Item, Result]
}

// do has a call tried again if another caller's leaving has ended its RPC.
func (b *batcher[Group, Item, Result]) do(ctx context.Context, group Group, item Item, size int) (Result, error) {
	result, err := b.Do(ctx, group, item, size)
	if errors.Is(err, merge.ErrAborted) {
		err = ErrUnavailable
	}
	return result, err
}
