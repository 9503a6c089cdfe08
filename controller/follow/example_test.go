package follow_test

import (
	"context"
	"fmt"
	"log"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	"knockon.dev/knockon/controller/follow"
)

// A controller with client-go alone. Each key is a namespace, which follows its gold databases.
func Example() {
	config, err := rest.InClusterConfig()
	if err != nil {
		log.Fatal(err)
	}
	tracker, err := follow.New[string](config)
	if err != nil {
		log.Fatal(err)
	}
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]())
	if err := tracker.Start(context.Background(), queue); err != nil {
		log.Fatal(err)
	}
	databases := schema.GroupVersionKind{Group: "db.example.com", Kind: "Database"}
	gold := labels.SelectorFromSet(labels.Set{"tier": "gold"})

	queue.Add("shop")
	for namespace, done := queue.Get(); !done; namespace, done = queue.Get() {
		err := tracker.Track(namespace, func(read *follow.Reader) error {
			found, err := read.List(databases, namespace, gold, "status.endpoint")
			for _, database := range found {
				fmt.Println(database.GetName(), database.Object["status"])
			}
			return err
		})
		if err != nil && !follow.IsUnknown(err) {
			queue.AddRateLimited(namespace)
		} else {
			queue.Forget(namespace)
		}
		queue.Done(namespace)
	}
}

// Until a kind's watch has synced, its objects are unknown, which is not the same as absent.
func ExampleIsUnknown() {
	tracker, err := follow.New[string](&rest.Config{Host: "https://127.0.0.1"})
	if err != nil {
		log.Fatal(err)
	}
	err = tracker.Track("shop/web", func(read *follow.Reader) error {
		_, err := read.Get(schema.GroupVersionKind{Group: "db.example.com", Kind: "Database"}, "shop", "orders", "status.endpoint")
		return err
	})
	fmt.Println(follow.IsUnknown(err))
	fmt.Println(err)
	// Output:
	// true
	// kind Database.db.example.com is unavailable: not yet read
}

// A key with dots goes in brackets. A path that does not parse is an ordinary error.
func ExampleReader_Get() {
	tracker, err := follow.New[string](&rest.Config{Host: "https://127.0.0.1"})
	if err != nil {
		log.Fatal(err)
	}
	_ = tracker.Track("shop/web", func(read *follow.Reader) error {
		for _, field := range []string{`metadata.labels["example.com/tier"]`, "metadata.labels.example.com/tier"} {
			_, err := read.Get(schema.GroupVersionKind{Kind: "Service"}, "shop", "web", field)
			fmt.Println(err)
		}
		return nil
	})
	// Output:
	// kind Service is unavailable: not yet read
	// follow: reading Service: path "metadata.labels.example.com/tier": write a key with dots as metadata.labels["example.com/key"]
}
