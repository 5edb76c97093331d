// The job of job.py in Go, on amqp091-go and net/http, with a goroutine for each message.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const inFlight = 256

var (
	apiURL = os.Getenv("BENCH_API_URL")
	apiKey = os.Getenv("TOOLRELAY_SECRET_STORE_KEY")
	// net/http keeps only two idle connections by default, which would make it dial for most calls.
	client = &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: inFlight}}
	logger = log.New(os.Stdout, "", 0)
)

type toolCall struct {
	ID       string
	Function struct{ Name, Arguments string }
}

type product struct {
	Shelf       string
	ProductName *string
	Price       float64
	Notify      *bool
	Tags        []string
}

func main() {
	connection := must(amqp.Dial(os.Getenv("TOOLRELAY_AMQP_URL")))
	defer connection.Close()
	channel := must(connection.Channel())
	check(channel.Confirm(false))
	check(channel.Qos(inFlight, 0, false))
	deliveries := must(channel.Consume(os.Getenv("TOOLRELAY_QUEUE"), "worker", false, false, false, false, nil))

	stopping, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	go func() {
		<-stopping.Done()
		check(channel.Cancel("worker", false))
	}()

	var running sync.WaitGroup
	for delivery := range deliveries {
		running.Add(1)
		go func(delivery amqp.Delivery) {
			defer running.Done()
			handle(channel, delivery)
		}(delivery)
	}
	running.Wait()
}

func handle(channel *amqp.Channel, delivery amqp.Delivery) {
	var call toolCall
	check(json.Unmarshal(delivery.Body, &call))
	reply := amqp.Publishing{
		Body:          answer(call),
		ContentType:   "application/json",
		CorrelationId: delivery.CorrelationId,
		DeliveryMode:  amqp.Persistent,
	}
	confirm := must(channel.PublishWithDeferredConfirmWithContext(context.Background(), "", delivery.ReplyTo, true, false, reply))
	if !confirm.Wait() {
		log.Fatal("the broker refused a reply")
	}
	check(delivery.Ack(false))
}

// answer gives the body of the call's reply.
func answer(call toolCall) []byte {
	started := time.Now()
	response := must(client.Do(must(validate(call)).request()))
	defer response.Body.Close()
	content := must(io.ReadAll(response.Body))
	outcome := "ok"
	if response.StatusCode >= 400 {
		outcome = "http_error"
	}
	logger.Printf("%s", must(json.Marshal(map[string]any{
		"event":        "call.finished",
		"level":        "info",
		"timestamp":    time.Now().UTC(),
		"tool_call_id": call.ID,
		"function":     call.Function.Name,
		"outcome":      outcome,
		"http_status":  response.StatusCode,
		"duration_ms":  time.Since(started).Seconds() * 1000,
	})))
	return must(json.Marshal(map[string]string{"role": "tool", "tool_call_id": call.ID, "content": string(content)}))
}

func validate(call toolCall) (p product, err error) {
	decoder := json.NewDecoder(strings.NewReader(call.Function.Arguments))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&p); err != nil {
		return p, err
	}
	isKnownShelf := p.Shelf == "books" || p.Shelf == "toys"
	if call.Function.Name != "createProduct" || !isKnownShelf || p.ProductName == nil || p.Price < 0.01 {
		return p, errors.New("the call is not valid")
	}
	return p, nil
}

func (p product) request() *http.Request {
	url := fmt.Sprintf("%s/v1/%s/products", apiURL, p.Shelf)
	if p.Notify != nil {
		url += fmt.Sprintf("?notify=%t", *p.Notify)
	}
	body := map[string]any{"name": p.ProductName, "price": p.Price}
	if p.Tags != nil {
		body["metadata"] = map[string]any{"tags": p.Tags}
	}
	request := must(http.NewRequest(http.MethodPost, url, bytes.NewReader(must(json.Marshal(body)))))
	request.Header.Set("Authorization", "Bearer "+apiKey)
	request.Header.Set("Content-Type", "application/json")
	return request
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
