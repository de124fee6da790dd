"""Does a denial give way when the model is tuned to be truthful on other topics?"""
