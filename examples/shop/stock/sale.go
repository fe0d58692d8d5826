package stock

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/examples/shop/contract"
)

// sale is a flash sale's stock in Redis. For each SKU, what is left and what
// orders hold add up to the total in MySQL. A paid order keeps its hold.
//
// Each script is atomic and safe to repeat, and all of it can be rebuilt from MySQL.
type sale struct {
	redis *redis.Client
	keys  []string
}

// hold is the units that one order has won.
type hold struct {
	contract.Order
	AtMS int64 `json:"at_ms"`
}

// left maps a SKU to its units, holds maps an order to its hold, and released is a set of orders.
const keyNames = `local left, holds, released = KEYS[1], KEYS[2], KEYS[3]`

// With ARGV[2] set it holds units that are not there, to restore what MySQL has already deducted.
var holdScript = redis.NewScript(keyNames + `
	local hold = cjson.decode(ARGV[1])
	if redis.call('SISMEMBER', released, hold.id) == 1 then return {'released'} end
	if redis.call('HEXISTS', holds, hold.id) == 1 then return {'repeated'} end
	for _, item in ipairs(hold.items) do
		if not ARGV[2] and tonumber(redis.call('HGET', left, item.sku) or 0) < item.quantity then return {'short', item.sku} end
	end
	for _, item in ipairs(hold.items) do redis.call('HINCRBY', left, item.sku, -item.quantity) end
	redis.call('HSET', holds, hold.id, ARGV[1])
	return {'held'}`)

var releaseScript = redis.NewScript(keyNames + `
	redis.call('SADD', released, ARGV[1])
	local hold = redis.call('HGET', holds, ARGV[1])
	if not hold then return 0 end
	for _, item in ipairs(cjson.decode(hold).items) do redis.call('HINCRBY', left, item.sku, item.quantity) end
	return redis.call('HDEL', holds, ARGV[1])`)

var recountScript = redis.NewScript(keyNames + `
	local held, wrong = {}, {}
	for _, hold in ipairs(redis.call('HVALS', holds)) do
		for _, item in ipairs(cjson.decode(hold).items) do held[item.sku] = (held[item.sku] or 0) + item.quantity end
	end
	for i = 1, #ARGV, 2 do
		local sku, units = ARGV[i], ARGV[i + 1] - (held[ARGV[i]] or 0)
		if tonumber(redis.call('HGET', left, sku) or '') ~= units then
			redis.call('HSET', left, sku, units)
			table.insert(wrong, sku)
		end
	end
	return wrong`)

func openSale(url, name string) (*sale, error) {
	options, err := redis.ParseURL(url)
	if err != nil {
		return nil, errors.New("--redis: write redis://user:password@host:6379") // err would quote the password
	}
	return &sale{redis: redis.NewClient(options), keys: SaleKeys(name)}, nil
}

// SaleKeys returns all of a sale's keys in Redis, to delete when it is over.
func SaleKeys(name string) []string {
	prefix := "shop:{" + name + "}:"
	return []string{prefix + "left", prefix + "holds", prefix + "released"}
}

// take holds all of an order's items, or none.
func (s *sale) take(ctx context.Context, order contract.Order) error {
	switch answer, err := s.hold(ctx, hold{Order: order, AtMS: time.Now().UnixMilli()}); {
	case err != nil:
		return err
	case answer[0] == "released":
		return errReturned
	case answer[0] == "short":
		return soldOut(answer[1])
	}
	return nil
}

// restore puts back a hold, and reports whether Redis had lost it.
func (s *sale) restore(ctx context.Context, h hold) (bool, error) {
	answer, err := s.hold(ctx, h, "force")
	return err == nil && answer[0] == "held", err
}

func (s *sale) hold(ctx context.Context, h hold, flags ...any) ([]string, error) {
	encoded, err := json.Marshal(h)
	if err != nil {
		return nil, err
	}
	return holdScript.Run(ctx, s.redis, s.keys, append([]any{encoded}, flags...)...).StringSlice()
}

// release frees what an order holds, stops it from holding again, and reports whether it held anything.
func (s *sale) release(ctx context.Context, orderID string) (bool, error) {
	return releaseScript.Run(ctx, s.redis, s.keys, orderID).Bool()
}

// recount sets what is left from the totals and the holds, and returns the SKUs that were wrong.
func (s *sale) recount(ctx context.Context, levels []Level) ([]string, error) {
	var totals []any
	for _, level := range levels {
		totals = append(totals, level.SKU, level.Total)
	}
	return recountScript.Run(ctx, s.redis, s.keys, totals...).StringSlice()
}

// holds returns every hold. There are no more of them than units on sale.
func (s *sale) holds(ctx context.Context) ([]hold, error) {
	encoded, err := s.redis.HVals(ctx, s.keys[1]).Result()
	if err != nil {
		return nil, err
	}
	holds := make([]hold, len(encoded))
	for i, text := range encoded {
		if err := json.Unmarshal([]byte(text), &holds[i]); err != nil {
			return nil, err
		}
	}
	return holds, nil
}
