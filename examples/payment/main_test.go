package main

func Example() {
	main()
	// Output:
	// shipping A-17, paid with 2500 cents
	// shipped
}
