package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"strconv"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/reins/reins/examples/subscription"
)

// A printer is a business that only says what it does.
type printer struct{ out *log.Logger }

func (p printer) say(b subscription.Bill, what string) error {
	p.out.Printf("  %-7s %s", b.Invoice(), what)
	return nil
}

func (p printer) Charge(_ context.Context, b subscription.Bill) error {
	return p.say(b, fmt.Sprintf("charged %d cents", b.Cents))
}

func (p printer) Refund(_ context.Context, b subscription.Bill) error { return p.say(b, "refunded") }

func (p printer) Extend(_ context.Context, b subscription.Bill) error { return p.say(b, "extended") }

func (p printer) Mail(_ context.Context, b subscription.Bill, subject string) error {
	return p.say(b, "mailed a "+subject)
}

// A provider stands in for a payment service that follows standardwebhooks.com.
type provider struct {
	out         *log.Logger
	url, secret string
}

// pay posts the signed webhook that says an invoice is paid.
func (p provider) pay(ctx context.Context, invoice string) error {
	p.out.Printf("  %-7s is paid, says a webhook", invoice)
	body, err := json.Marshal(subscription.Payment{Invoice: invoice})
	if err != nil {
		return err
	}
	signer, err := standardwebhooks.NewWebhook(p.secret)
	if err != nil {
		return err
	}
	id, now := "paid-"+invoice, time.Now()
	signature, err := signer.Sign(id, now, body)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, p.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set(standardwebhooks.HeaderWebhookID, id)
	req.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	req.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	if err := res.Body.Close(); err != nil || res.StatusCode == http.StatusAccepted {
		return err
	}
	return fmt.Errorf("the webhook for %s got the answer %s", invoice, res.Status)
}
