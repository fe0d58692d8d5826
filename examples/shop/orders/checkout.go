package orders

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"

	"github.com/delayd/delayd/examples/shop/contract"
	"github.com/delayd/delayd/examples/shop/service"
)

const (
	maxItems    = 20
	maxQuantity = 1000
	maxName     = 64
)

var errStaleToken = service.Refuse(http.StatusForbidden, "token: is not this user's latest on this device; check out again")

// Cart is what a buyer means to order.
type Cart struct {
	Buyer
	Items []contract.Item `json:"items"`
}

// Checkout is the right to submit one cart. The token becomes the order's id,
// so a double submit cannot make two orders.
type Checkout struct {
	Buyer
	Token string `json:"token"`
}

// checkOut replaces the buyer's token.
func (s *Service) checkOut(r *http.Request, cart Cart) (Checkout, error) {
	if cart.User <= 0 || cart.Device == "" || len(cart.Device) > maxName {
		return Checkout{}, service.Refuse(http.StatusBadRequest, "give a positive user, and a device of 1 to %d bytes", maxName)
	}
	items, err := tidy(cart.Items)
	if err != nil {
		return Checkout{}, err
	}
	encoded, err := json.Marshal(items)
	if err != nil {
		return Checkout{}, err
	}
	checkout := Checkout{Buyer: cart.Buyer, Token: rand.Text()}
	_, err = s.DB.ExecContext(r.Context(), `REPLACE INTO checkouts (user_id, device, token, items) VALUES (?, ?, ?, ?)`,
		cart.User, cart.Device, checkout.Token, string(encoded))
	return checkout, err
}

// tidy returns one item for each SKU, sorted.
func tidy(items []contract.Item) ([]contract.Item, error) {
	if len(items) == 0 || len(items) > maxItems {
		return nil, service.Refuse(http.StatusBadRequest, "items: give 1 to %d", maxItems)
	}
	quantities := map[string]int{}
	for _, item := range items {
		if item.SKU == "" || len(item.SKU) > maxName || item.Quantity < 1 || item.Quantity > maxQuantity {
			return nil, service.Refuse(http.StatusBadRequest, "items: each needs a sku of 1 to %d bytes and a quantity of 1 to %d", maxName, maxQuantity)
		}
		quantities[item.SKU] += item.Quantity
	}
	var merged []contract.Item
	for _, sku := range slices.Sorted(maps.Keys(quantities)) {
		merged = append(merged, contract.Item{SKU: sku, Quantity: quantities[sku]})
	}
	return merged, nil
}

// redeem returns the order that a checkout stands for.
func (s *Service) redeem(ctx context.Context, c Checkout) (contract.Order, error) {
	order := contract.Order{ID: c.Token}
	var items []byte
	err := s.DB.QueryRowContext(ctx, `SELECT items FROM checkouts WHERE user_id = ? AND device = ? AND token = ?`,
		c.User, c.Device, c.Token).Scan(&items)
	if errors.Is(err, sql.ErrNoRows) {
		return order, errStaleToken
	} else if err != nil {
		return order, err
	}
	err = json.Unmarshal(items, &order.Items)
	return order, err
}
