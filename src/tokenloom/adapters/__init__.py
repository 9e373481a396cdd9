"""What ties a loader to a framework or trainer. Users reach these through `tl.torch` and its like."""
