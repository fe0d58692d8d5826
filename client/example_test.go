package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/delayd/delayd/client"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// This runs against `delayd serve` with its defaults.
func Example() {
	ctx := context.Background()
	delayd, err := client.New(client.Config{Addresses: []string{"127.0.0.1:7070"}})
	if err != nil {
		log.Fatal(err)
	}
	defer delayd.Close()

	queue := &delaydv1.Queue{Name: "order-timeout", Http: &delaydv1.HttpTarget{Url: "http://localhost:9000/timeout"}}
	if _, err := delayd.PutQueue(ctx, queue); err != nil {
		log.Fatal(err)
	}
	if _, err := delayd.Schedule(ctx, "order-timeout", "order-1001", 30*time.Minute, []byte(`{"order_id":1001}`)); err != nil {
		log.Fatal(err)
	}

	// The buyer asks for more time.
	_, err = delayd.Reschedule(ctx, "order-timeout", "order-1001", time.Hour)
	if errors.Is(err, client.ErrWrongState) {
		fmt.Println("too late to extend")
	} else if err != nil {
		log.Fatal(err)
	}

	// The buyer pays.
	outcome, err := delayd.Cancel(ctx, "order-timeout", "order-1001")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(outcome) // PREVENTED
}
