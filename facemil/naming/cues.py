from facemil.naming.bags import make_bags as make_bags
