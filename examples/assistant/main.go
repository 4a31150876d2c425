// Command assistant is a shop's chat inside an ordinary net/http service. Replies stream to
// the page, the assistant remembers each customer, and a refund waits for a lead's approval.
// Kill it at any moment and start it again: the conversation goes on, and no refund is paid twice.
//
//	go run ./examples/assistant -model ollama/llama3.2
//
// It has no real sign-in, so it listens only on this machine.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/journal/sqlite"
	"github.com/reins/reins/model/provider"
)

func main() {
	model := flag.String("model", "", "the model, such as ollama/llama3.2 or anthropic/claude-sonnet-5-5")
	dir := flag.String("data", "assistant-data", "the folder for the journal, its key and the ledger of refunds")
	port := flag.String("port", "8080", "the port to listen on; 0 takes a free one")
	flag.Parse()
	if err := serve(*model, *dir, *port); err != nil {
		log.Fatal(err)
	}
}

func serve(modelName, dir, port string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if modelName == "" {
		return errors.New("name a model with -model")
	}
	model, err := provider.New(modelName, os.Getenv)
	if err != nil {
		return err
	}
	flow, err := newFlow(&shop{ledger: filepath.Join(dir, "refunds.txt"), delay: 2 * time.Second})
	if err != nil {
		return err
	}
	store, err := sqlite.Open(ctx, filepath.Join(dir, "reins.db"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	j, err := journal.Open(ctx, store, journal.KeyFile(filepath.Join(dir, "master.key")))
	if err != nil {
		return err
	}
	engine, err := reins.NewEngine(reins.Config{Journal: j, Flows: []reins.AnyFlow{flow}, Model: model})
	if err != nil {
		return err
	}
	worker, err := engine.NewWorker(reins.WorkOptions{})
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", port))
	if err != nil {
		return err
	}
	server := &http.Server{Handler: service{engine, flow}.routes(), ReadHeaderTimeout: 10 * time.Second}
	go func() {
		_ = server.Serve(listener) // It returns once the server is closed.
		stop()
	}()
	fmt.Printf("http://%s\n", listener.Addr())
	worker.Run(ctx) // It also carries on the turns that a crash has cut off.
	return server.Close()
}
