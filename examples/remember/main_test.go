package main

func Example() {
	main()
	// Output: Lives in Oslo.
}
