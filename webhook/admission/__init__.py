"""AdmissionReviews in and out. Nothing here touches HTTP."""
